"""Java programs from Maven artifacts, cached outside the checkout."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

AVRO = "org.apache.avro:avro:1.12.1"
KAFKA_VERSION = "4.1.0"
LOGGING = "org.slf4j:slf4j-simple:1.7.36"

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rulestream-tests"
_LIST_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"


def has_java():
    return all(map(shutil.which, ("java", "javac", "mvn")))


def classpath(*artifacts, without=()):
    """The jars of `group:artifact:version` coordinates and of what they need to run, `without` any `group:artifact`."""
    wanted = " ".join([*artifacts, *(f"-{each}" for each in without)])
    listing = CACHE / f"{hashlib.sha256(wanted.encode()).hexdigest()[:16]}.classpath"
    if not (listing.exists() and all(Path(jar).exists() for jar in listing.read_text().split(os.pathsep))):
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder, (CACHE / "maven.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # two Mavens at once can spoil their shared downloads
            Path(folder, "pom.xml").write_text(_project(artifacts, without))
            call = ["mvn", "--batch-mode", "--quiet", _LIST_JARS, "-Dmdep.outputFile=jars", "-DincludeScope=runtime"]
            done = subprocess.run(call, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"Maven could not fetch {', '.join(artifacts)}:\n{done.stdout[-3000:]}")
            Path(folder, "jars").replace(listing)
    return listing.read_text()


def java_command(jars, *arguments, heap="256m", quick_start=True):
    """A small JVM. `quick_start` gives up the optimising compiler: right for tests, wrong for benchmarks."""
    tuning = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"] if quick_start else []
    return ["java", f"-Xmx{heap}", *tuning, "-cp", jars, *map(str, arguments)]


def _project(artifacts, without):
    name = "<groupId>{}</groupId><artifactId>{}</artifactId>"
    exclusions = "".join(f"<exclusion>{name}</exclusion>".format(*each.split(":")) for each in without)
    dependency = f"<dependency>{name}<version>{{}}</version><exclusions>{exclusions}</exclusions></dependency>"
    dependencies = "".join(dependency.format(*artifact.split(":")) for artifact in artifacts)
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>tests</groupId><artifactId>jars</artifactId>"
        f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
    )

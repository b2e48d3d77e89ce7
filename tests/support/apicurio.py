"""Apicurio Registry, a real schema registry, as a child process on loopback."""

import fcntl
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.java import CACHE, java_command
from tests.support.waiting import free_port, is_listening, wait_until

VERSION = "2.3.1.Final"
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"


@contextmanager
def apicurio(folder):
    """Gives the address of its Confluent-compatible API. It starts empty, and enforces BACKWARD compatibility."""
    port, log = free_port(), Path(folder, "apicurio.log")
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    options = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    command = java_command(".", *options, "-jar", _runner(), heap="384m")
    with log.open("wb") as output, subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port), "Apicurio to start", seconds=180)
            assert process.poll() is None, f"Apicurio did not start:\n{log.read_text()[-3000:]}"
            httpx.put(f"{url}/config", json={"compatibility": "BACKWARD"}, timeout=60).raise_for_status()
            yield url
        finally:
            process.kill()


def _runner():
    home = CACHE / f"apicurio-{VERSION}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "maven.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not home.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
                call = ["mvn", "--batch-mode", "--quiet", _COPY, artifact, f"-DoutputDirectory={folder}"]
                done = subprocess.run(call, cwd=folder, capture_output=True, text=True)
                if done.returncode:
                    raise RuntimeError(f"Maven could not fetch Apicurio:\n{done.stdout[-3000:]}")
                with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
                    archive.extractall(Path(folder, "unpacked"), filter="data")
                Path(folder, "unpacked").rename(home)
    return next(home.glob("*-runner.jar"))

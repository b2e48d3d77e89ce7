"""Who takes part, and how each is started."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from benchmarks.formats import HAS_NATIVE, Avro, Json
from benchmarks.report import progress
from benchmarks.workload import RULESET, SCHEMA
from rulestream.rules.loader import load_ruleset
from tests.support.command import COMMAND, write_yaml

_APPLICATION = Path(__file__).parents[1] / "kafka-streams"
_QUIX_REQUIREMENTS = Path(__file__).parents[1] / "quix" / "requirements.txt"
_QUIX_ENVIRONMENT = Path(__file__).parents[2] / "build" / "quix"
_PIPELINE = "orders"
HEAP = "512m"
"""Of the application. With less, it slows down to collect garbage."""


@dataclass(frozen=True)
class Job:
    """One contender's turn on one topic. `name` is unique."""

    name: str
    bootstrap: str
    form: Json | Avro
    input: str
    output: str
    folder: Path
    heap: str = HEAP

    @property
    def group(self):
        return f"{self.name}.run.{_PIPELINE}"

    def for_peers(self):
        ruleset = load_ruleset(RULESET)
        return {
            "input": self.input,
            "output": self.output,
            "pipeline": _PIPELINE,
            "ruleset": ruleset.name,
            "version": ruleset.version,
            "output.schema": self.form.output_schema,
            "output.schema.id": self.form.output_schema_id,
        }


@dataclass(frozen=True)
class Contender:
    title: str
    command: Callable[[Job], list]
    warm_up: float = 0.05
    """How many records it takes before the clock starts, as a share of those measured."""
    share: float = 1
    """Of the records asked for, how many it is measured on."""
    annotates: bool = True


def rulestream_command(job, ruleset=RULESET, engine="auto", **more_settings):
    pipeline = {"name": _PIPELINE, "input": job.input, "output": job.output, "ruleset": str(ruleset), "engine": engine}
    settings = {
        "name": job.name,
        "kafka": {"bootstrap.servers": job.bootstrap},
        "http": {"port": 0},
        "pipelines": [pipeline],
    } | more_settings
    if job.form.registry_url:
        settings["registry"] = {"url": job.form.registry_url}
    return [*COMMAND, "run", write_yaml(job.folder / "rulestream.yaml", settings)]


def _relay(way, job):
    file = job.folder / "relay.json"
    file.write_text(json.dumps(job.for_peers() | {"name": job.group, "bootstrap": job.bootstrap}))
    return [sys.executable, "-m", "benchmarks.kafka.relay", way, file]


def _kafka_streams(rules, job):
    properties = job.for_peers() | {
        "application.id": job.group,
        "bootstrap.servers": job.bootstrap,
        "state.dir": job.folder.as_posix(),
        "rules": rules,
        "format": job.form.name,
        "input.schema": SCHEMA,
    }
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in properties.items()}
    file = job.folder / "streams.properties"
    file.write_text("".join(f"{name}={text}\n" for name, text in texts.items()))
    jvm = [f"-Xms{job.heap}", f"-Xmx{job.heap}", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    return ["java", *jvm, "-cp", _built_application(), "orders.Application", file]


@cache
def _built_application():
    built = subprocess.run(["mvn", "--batch-mode", "--quiet", "compile"], cwd=_APPLICATION, capture_output=True)
    if built.returncode:
        raise SystemExit(f"Maven could not build {_APPLICATION}:\n{built.stdout.decode()[-3000:]}")
    return os.pathsep.join(str(_APPLICATION / "target" / part) for part in ("classes", "dependency/*"))


def _quix_streams(job):
    file = job.folder / "quix.json"
    settings = {"group": job.group, "bootstrap": job.bootstrap, "input.schema": SCHEMA}
    file.write_text(json.dumps(job.for_peers() | settings))
    return [_quix_python(), "-m", "benchmarks.quix.application", file]


def _quix_python():
    """Builds the peer's environment on first use, and again when its pins or our Python change."""
    python, receipt = _QUIX_ENVIRONMENT / "bin" / "python", _QUIX_ENVIRONMENT / "installed"
    wanted = f"{sys.version}\n{_QUIX_REQUIREMENTS.read_text()}"
    if not (python.exists() and receipt.exists() and receipt.read_text() == wanted):
        progress(f"Installing Quix Streams in {_QUIX_ENVIRONMENT}")
        for command in (
            [sys.executable, "-m", "venv", "--clear", _QUIX_ENVIRONMENT],
            [python, "-m", "pip", "install", "--quiet", "--requirement", _QUIX_REQUIREMENTS],
        ):
            if subprocess.run(command).returncode:
                raise SystemExit("Quix Streams could not be installed; to go without it, name the --contenders")
        receipt.write_text(wanted)
    return python


CONTENDERS = {
    "rulestream": Contender(f"rulestream, {'native' if HAS_NATIVE else 'Python'} engine", rulestream_command),
    "python": Contender("rulestream, Python engine", partial(rulestream_command, engine="python"), share=0.3),
    "jexl": Contender("Kafka Streams, JEXL rules", partial(_kafka_streams, "jexl"), warm_up=0.5),
    "java": Contender("Kafka Streams, Java rules", partial(_kafka_streams, "java"), warm_up=0.5),
    "quix": Contender("Quix Streams, Python rules", _quix_streams, share=0.25),
    "copy": Contender("Python, copying only", partial(_relay, "copy"), annotates=False),
    "plain": Contender("The plain Python way", partial(_relay, "annotate"), share=0.01),
}

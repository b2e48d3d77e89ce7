"""The `rulestream` command as a process."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

from tests.support.waiting import wait_until

COMMAND = [sys.executable, "-m", "rulestream"]


def rulestream(*arguments, stdin=None, env=None, cwd=None, seconds=180):
    """Runs the command to its end, and gives `returncode`, `stdout` and `stderr`. A traceback fails the test."""
    call, env = [*COMMAND, *map(str, arguments)], os.environ | (env or {})
    done = subprocess.run(call, input=stdin, env=env, cwd=cwd, capture_output=True, encoding="utf-8", timeout=seconds)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def write_yaml(path, data):
    YAML(typ="safe", pure=True).dump(data, path)
    return path


def log_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1] if line.startswith("{")]


class Running:
    """A role in the background, such as `Running("run", settings)`. Leaving a `with` block kills what is left."""

    def __init__(self, *arguments, env=None):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        call, env = [*COMMAND, *map(str, arguments)], os.environ | (env or {})
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(call, env=env, stdout=log, stderr=log, start_new_session=True)

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8")

    def logged(self, words):
        """The JSON log lines whose message holds those words."""
        return [line for line in log_lines(self.log) if words in line["message"]]

    def wait_for(self, condition, what="the condition", seconds=60):
        """As `wait_until`, but fails with the log, and at once if the process has ended."""

        def check():
            ended = self.process.poll() is not None
            found = condition()
            assert found or not ended, f"ended with {self.process.returncode} before {what}:\n{self.log}"
            return found

        return wait_until(check, lambda: f"{what}:\n{self.log}", seconds)

    def wait_for_log(self, words):
        return self.wait_for(lambda: self.logged(words), f"a log line with {words!r}")[0]

    def wait_until_ready(self):
        self.wait_for(lambda: self.get("/readyz").status_code == 200, "readiness")
        return self

    def get(self, path):
        """Asks the role's HTTP server. Give it `http: {port: 0}`."""
        return httpx.get(self.wait_for_log("serving metrics")["url"] + path, timeout=30, trust_env=False, verify=False)

    def metric(self, name, **labels):
        """The sum of that sample over every series that has those labels."""
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def wait(self, seconds=120):
        wait_until(lambda: self.process.poll() is not None, lambda: f"the process to end:\n{self.log}", seconds)
        assert "Traceback" not in self.log, self.log
        return self.process.returncode

    def stop(self):
        """Sends SIGTERM, and gives the exit status."""
        self.process.terminate()
        return self.wait()

    def kill(self):
        """Sends SIGKILL to the process and its workers."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

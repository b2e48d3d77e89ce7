"""The demo's roles, each the real command in a process of its own."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from rulestream.errors import SetupError

SETTINGS = "settings.yaml"
_STOP_SECONDS = 20


class Roles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str) -> None:
        """`name` is the command, such as `mart load`."""
        with self._log(name).open("wb") as log:
            self._running[name] = subprocess.Popen(
                [sys.executable, "-m", "rulestream", *name.split(), SETTINGS],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the demo, which then stops its roles in order
            )

    def check(self) -> None:
        """Raises SetupError, with its last words, if a role has ended."""
        for name, process in self._running.items():
            if process.poll() is not None:
                lines = self._log(name).read_text(encoding="utf-8", errors="replace").splitlines()
                raise SetupError("\n".join([f"the demo's `rulestream {name}` has ended:", *map(_words, lines[-10:])]))

    def close(self) -> None:
        for process in self._running.values():
            process.terminate()
        for process in self._running.values():
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self._running.clear()

    def _log(self, name: str) -> Path:
        return self._folder / f"{name.replace(' ', '-')}.log"


def _words(log_line: str) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(log_line)["message"])
    return log_line

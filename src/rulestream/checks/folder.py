"""The folder of checks files."""

import re
from dataclasses import dataclass
from pathlib import Path

from rulestream.errors import SetupError
from rulestream.io.text import read_text
from rulestream.io.writers import write_atomically

_SUFFIXES = (".yaml", ".yml")
_STEP = re.compile(r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*")


@dataclass(frozen=True)
class Folder:
    path: Path

    def texts(self) -> dict[str, str]:
        """Each file's text, by its path within the folder. Hidden files and folders are passed over."""
        names = (path.relative_to(self.path).as_posix() for path in self.path.rglob("*") if path.is_file())
        return {name: read_text(self.path / name) for name in sorted(names) if _is_checks_file(name)}

    def file(self, name: str) -> Path:
        if not _is_checks_file(name):
            raise SetupError(f"{name} cannot be a checks file; give a name such as orders.yaml or sales/daily.yaml")
        return self.path / name

    def write(self, name: str, text: str) -> None:
        write_atomically(self.file(name), text, make_folders=True)


def _is_checks_file(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and all(_STEP.fullmatch(step) for step in name.split("/"))

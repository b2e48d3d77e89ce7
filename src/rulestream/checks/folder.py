"""The folder of checks files."""

import os
import re
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

from rulestream.errors import SetupError
from rulestream.files.text import read_text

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
        """Whole or not at all."""
        path = self.file(name)
        draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("x", encoding="utf-8", newline="\n") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
        except OSError as error:
            if draft.exists():
                draft.unlink()
            raise SetupError(f"cannot write {path}: {error.strerror}") from None


def _is_checks_file(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and all(_STEP.fullmatch(step) for step in name.split("/"))

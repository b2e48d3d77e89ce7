"""Writing a file that a running service may read at any moment."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path

from rulestream.errors import SetupError


def write_whole(path: Path, text: str, *, make_folders: bool = False) -> None:
    """All or nothing. The file keeps its mode, and a link stays a link."""
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.new")
    try:
        if make_folders:
            target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("x", encoding="utf-8", newline="\n") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise SetupError(f"cannot write {path}: {(error.strerror or str(error)).lower()}") from None


def is_writable(path: Path) -> bool:
    """Whether `write_whole` may write it, once any missing folders are made. A file marked read-only is left alone."""
    target = path.resolve()
    folder = next(parent for parent in target.parents if parent.exists())
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        return False
    return os.access(folder, os.W_OK)

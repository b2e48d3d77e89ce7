"""Notices that files have changed, also behind a symbolic link that was swapped, as in a Kubernetes ConfigMap."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

Stamps: TypeAlias = dict[Path, tuple[int, int, int, int] | None]

_FILE_CLOCK_LAG_NS = 20_000_000


class FileWatch:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._settled = self._latest = _stamps(paths)

    def add(self, paths: Iterable[Path], read_at_ns: int) -> None:
        """So that a change while the files were being read is not missed, one that is watched already keeps its earlier
        stamp, and a new one that was touched since the reading began counts as changed."""
        since = read_at_ns - _FILE_CLOCK_LAG_NS
        new = {path: stamp if stamp and stamp[-1] < since else None for path, stamp in _stamps(paths).items()}
        self._settled = self._latest = new | self._settled

    def has_changed(self) -> bool:
        """True once for a change, at the second look that finds the same: a file being written is left alone."""
        previous, self._latest = self._latest, _stamps(self._settled)
        if self._latest == self._settled or self._latest != previous:
            return False
        self._settled = self._latest
        return True


def _stamps(paths: Iterable[Path]) -> Stamps:
    return {path: _stamp(path) for path in paths}


def _stamp(path: Path) -> tuple[int, int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

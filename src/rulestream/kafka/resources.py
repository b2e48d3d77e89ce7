"""What Kafka's clients take from the process: file descriptors, and memory that the allocator keeps."""

import ctypes
import gc
import os
import platform
import sys
from functools import cache

from rulestream.errors import SetupError

_M_ARENA_MAX = -8
_ARENAS = 2
_SHARED_CLIENTS = 3
_OTHER_FILES = 32


def reserve_descriptors(readers: int, brokers: int) -> None:
    """Raises the soft limit for that many pipelines, alert routes or loaders. SetupError if they cannot fit."""
    if sys.platform == "win32":
        return
    import resource

    # Beside its consumer, each has a producer or a reader of the rule sets.
    clients = 2 * readers
    # A client keeps a pipe for each broker, its coordinator and itself, and a connection to most of them.
    least = (clients + _SHARED_CLIENTS) * (2 * (brokers + 2) + 2) + _OTHER_FILES
    ample = (clients + _SHARED_CLIENTS) * 4 * (brokers + 3) + 1024
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = ample if hard == resource.RLIM_INFINITY else min(ample, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    if allowed < least:
        raise SetupError(
            f"these settings need {clients} Kafka clients and at least {least} file descriptors, and the limit is "
            f"{hard}; raise it to {ample} (ulimit -n, or LimitNOFILE for systemd), or split the settings between "
            "processes. One pipeline can also read many topics, by a list or a pattern"
        )


def limit_arenas() -> None:
    """Call it before creating clients: glibc gives each thread a malloc arena, and each producer has new threads."""
    if (libc := _glibc()) and "MALLOC_ARENA_MAX" not in os.environ:
        libc.mallopt(_M_ARENA_MAX, _ARENAS)


def release_free_memory() -> None:
    """Call it after discarding a batch and its producer, since the garbage collector is tuned to run rarely."""
    gc.collect()
    if libc := _glibc():
        libc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None

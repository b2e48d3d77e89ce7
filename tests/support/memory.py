"""Child processes under a memory cap, so that a missing limit fails one test and not the machine."""

import os
import subprocess
import sys
import textwrap

MEGABYTES = 1000

# The child caps itself, because preexec_fn is not safe in a process that has threads.
_CAP = "import resource; resource.setrlimit(resource.RLIMIT_AS, ({0}, {0}))\n"
# The cap is on address space, of which each malloc arena and each numerical thread reserves a lot.
_ENV = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}


def capped_python(code, *arguments, megabytes=MEGABYTES, stdin=None, cwd=None, seconds=120):
    """Runs the code to its end, and gives `returncode`, `stdout` and `stderr`. A traceback fails the test."""
    cap = _CAP.format(megabytes * 2**20) if sys.platform == "linux" else ""
    call = [sys.executable, "-c", cap + textwrap.dedent(code), *map(str, arguments)]
    env = os.environ | _ENV
    done = subprocess.run(call, input=stdin, env=env, cwd=cwd, capture_output=True, encoding="utf-8", timeout=seconds)
    assert "Traceback" not in done.stderr, done.stderr
    assert "MemoryError" not in done.stdout + done.stderr, done.stdout + done.stderr
    return done


def capped_rulestream(*arguments, **options):
    """Runs the `rulestream` command, with the options of `capped_python`."""
    return capped_python("from rulestream.cli.main import main; main()", *arguments, **options)

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import lacking

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def tool():
    """Runs a program in the repository's root, and gives its output."""

    def run(program, *arguments):
        if not shutil.which(program):
            lacking(f"needs {program} on PATH")
        done = subprocess.run([program, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run

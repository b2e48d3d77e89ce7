"""Real PostgreSQL as a child process on loopback, ready for logical replication."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest
from psycopg.rows import dict_row

from tests.support.cluster import unique
from tests.support.needs import lacking
from tests.support.waiting import free_port, wait_until

_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "wal_level": "logical",
    "fsync": "off",
    "timezone": "UTC",
    "shared_buffers": "32MB",
}


@pytest.fixture(scope="session")
def postgres():
    """One server for all tests: give each its own `create_database()`."""
    if not (programs := find_programs()):
        lacking("needs PostgreSQL's server programs (initdb, postgres) on PATH or under /usr/lib/postgresql")
    with Postgres(programs) as server:
        yield server


@dataclass(frozen=True)
class Database:
    port: int
    name: str
    host: str = "127.0.0.1"
    user: str = "postgres"
    password: str = "throwaway"

    @property
    def url(self):
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{self.name}"

    def execute(self, statements, parameters=None):
        """Commits at once, and gives the rows, if any, as dicts."""
        with psycopg.connect(self.url, autocommit=True, row_factory=dict_row) as connection:
            cursor = connection.execute(statements, parameters)
            return cursor.fetchall() if cursor.description else None


class Postgres:
    """Keeps its data and port over `stop()` and `start()`. As a context manager it exists for the block."""

    def __init__(self, programs, settings=None):
        self._settings = _SETTINGS | (settings or {})
        self._programs = programs
        self._admin = Database(free_port(), "postgres")
        # PostgreSQL refuses to run as root, and another user cannot enter pytest's own folders.
        self._account = {"user": "nobody"} if os.geteuid() == 0 else {}
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._process = None

    def create_database(self):
        name = unique().replace("-", "_")
        self._admin.execute(f"CREATE DATABASE {name}")
        return Database(self._admin.port, name)

    @contextmanager
    def refusing(self, database):
        """An outage of one database, which leaves other tests' alone."""
        self._admin.execute(f"ALTER DATABASE {database.name} ALLOW_CONNECTIONS false")
        self._admin.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{database.name}'")
        yield
        self._admin.execute(f"ALTER DATABASE {database.name} ALLOW_CONNECTIONS true")

    def start(self):
        settings = [f"--{name}={value}" for name, value in (self._settings | {"port": self._admin.port}).items()]
        log = self._folder / "log"
        with log.open("ab") as output:
            call = [self._programs / "postgres", "-D", "data", *settings]
            self._process = subprocess.Popen(call, cwd=self._folder, stdout=output, stderr=output, **self._account)
        wait_until(lambda: self._process.poll() is not None or self._answers(), "PostgreSQL to start")
        assert self._process.poll() is None, f"PostgreSQL did not start:\n{log.read_text()}"

    def stop(self):
        """Without waiting for clients, as a crash would."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(60)

    def __enter__(self):
        try:
            self._initialise()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self._process:
            self.stop()
        shutil.rmtree(self._folder)

    def _initialise(self):
        password = self._folder / "password"
        password.write_text(self._admin.password)
        if self._account:
            for path in (self._folder, password):
                shutil.chown(path, **self._account)
        options = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
        call = [self._programs / "initdb", "--no-sync", *options, "data"]
        done = subprocess.run(call, cwd=self._folder, capture_output=True, text=True, **self._account)
        assert done.returncode == 0, done.stderr

    def _answers(self):
        try:
            return self._admin.execute("SELECT 1")
        except psycopg.OperationalError:
            return False


def find_programs():
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(installed, key=lambda initdb: float(initdb.parts[-3]), default=None)
    return newest and newest.parent

"""Real MariaDB as a child process on loopback, with the binary log that Debezium reads."""

import getpass
import os
import shutil
import subprocess
from contextlib import closing
from dataclasses import dataclass

import pymysql
import pytest
from pymysql.constants import CLIENT
from pymysql.cursors import DictCursor

from tests.support.cluster import unique
from tests.support.needs import lacking
from tests.support.waiting import free_port, wait_until

_SETTINGS = {
    "bind-address": "127.0.0.1",
    "socket": "socket",
    "skip-name-resolve": "ON",
    "character-set-server": "utf8mb4",
    "default-time-zone": "+00:00",
    "log-bin": "binlog",
    "binlog-format": "ROW",
    "log-bin-trust-function-creators": "ON",
    "server-id": 1,
    "innodb-flush-log-at-trx-commit": 0,
}
_SMALL = ["--innodb-buffer-pool-size=32M", "--innodb-log-file-size=8M"]


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    """One server for all tests: give each its own `create_database()`."""
    if not (_program("mariadbd") and _program("mariadb-install-db")):
        lacking("needs MariaDB's server programs (mariadbd, mariadb-install-db) on PATH or in /usr/sbin")
    with MariaDB(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@dataclass(frozen=True)
class Database:
    port: int
    name: str
    host: str = "127.0.0.1"
    user: str = "tester"
    password: str = "throwaway"

    @property
    def url(self):
        return f"mariadb://{self.user}:{self.password}@{self.host}:{self.port}/{self.name}"

    def execute(self, statements):
        """Commits at once, and gives the last statement's rows as dicts. Names may be quoted as in standard SQL."""
        login = {"host": self.host, "port": self.port, "user": self.user, "password": self.password}
        options = {"autocommit": True, "client_flag": CLIENT.MULTI_STATEMENTS, "sql_mode": "ANSI_QUOTES"}
        with closing(pymysql.connect(**login, **options, database=self.name, ssl_disabled=True)) as connection:
            cursor = connection.cursor(DictCursor)
            cursor.execute(statements)
            rows = cursor.fetchall()
            while cursor.nextset():
                rows = cursor.fetchall()
            return list(rows)


class MariaDB:
    """As a context manager it exists for the block."""

    def __init__(self, folder):
        self._folder = folder
        self._admin = Database(free_port(), "mysql")
        self._options = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={folder / 'data'}", *_SMALL]

    def create_database(self):
        """With a login of the same name, which may also replicate and write files, and sees no other database."""
        database = Database(self._admin.port, name := unique().replace("-", "_"), user=name)
        self._admin.execute(f"""
            CREATE DATABASE {name};
            CREATE USER {name} IDENTIFIED BY '{database.password}';
            GRANT ALL ON {name}.* TO {name};
            GRANT RELOAD, FILE, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {name}""")
        return database

    def __enter__(self):
        call = [_program("mariadb-install-db"), *self._options, "--skip-test-db", "--skip-name-resolve"]
        done = subprocess.run(call, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        login, log = self._folder / "login.sql", self._folder / "log"
        admin = self._admin
        login.write_text(f"GRANT ALL ON *.* TO {admin.user} IDENTIFIED BY '{admin.password}' WITH GRANT OPTION;\n")
        settings = _SETTINGS | {"port": admin.port, "init-file": login}
        with log.open("wb") as output:
            call = [_program("mariadbd"), *self._options, *(f"--{name}={value}" for name, value in settings.items())]
            self._process = subprocess.Popen(call, stdout=output, stderr=output)
        try:
            wait_until(lambda: self._process.poll() is not None or self._answers(), "MariaDB to start")
            assert self._process.poll() is None, f"MariaDB did not start:\n{log.read_text()}"
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder / "data")

    def _answers(self):
        try:
            return self._admin.execute("SELECT 1")
        except pymysql.OperationalError:
            return False


def _program(name):
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(("/usr/sbin", "/usr/local/sbin")))

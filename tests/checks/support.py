"""A folder with settings, checks files and a database, and the command run on it within the test's process."""

import json
from dataclasses import dataclass
from textwrap import dedent

from sqlalchemy import text
from typer.testing import CliRunner

from rulestream.checks.project import CheckProject
from rulestream.cli.commands.check import command
from rulestream.errors import OutageError, SetupError
from rulestream.mart.database import Mart
from rulestream.settings.file import SettingsFile
from tests.support.command import write_yaml


@dataclass
class Done:
    status: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


class Site:
    """With PostgreSQL as the database, the mart is in PostgreSQL too."""

    def __init__(self, folder, warehouse, mart_url):
        self.folder = folder
        self.warehouse = warehouse
        self.mart = Mart(mart_url)
        self.settings = folder / "settings.yaml"
        self._sections = {"databases": {"shop": warehouse.url}, "mart": {"url": mart_url}}
        (folder / "checks").mkdir()
        self.configure()

    @property
    def checks(self):
        return CheckProject.of(SettingsFile(self.settings), self.mart)

    def configure(self, **sections):
        write_yaml(self.settings, self._sections | sections)

    def write(self, content, name="shop.yaml"):
        path = self.folder / "checks" / name
        return path.write_text(dedent(content)) if isinstance(content, str) else write_yaml(path, content)

    def define(self, *checks, **group):
        self.write({**group, "checks": list(checks)})

    def use(self, template, keys=None, **filling):
        """One check, named after its template."""
        self.define({"name": template, "template": template, "with": filling, **(keys or {})})

    def check(self, subcommand, *arguments):
        done = CliRunner().invoke(command, [subcommand, str(self.settings), *map(str, arguments)])
        if isinstance(done.exception, SetupError | OutageError):
            return Done(2, done.stdout, str(done.exception))
        if done.exception and not isinstance(done.exception, SystemExit):
            raise done.exception
        return Done(done.exit_code, done.stdout, done.stderr)

    def runs(self, *arguments):
        done = self.check("run", "--json", *arguments)
        assert done.stdout, done.stderr
        return done.lines

    def results(self, *arguments):
        [run] = self.runs(*arguments)
        assert run["error"] is None, run["error"]
        return run["results"]

    def fit(self, *arguments):
        done = self.check("fit", *arguments)
        assert done.status == 0, done.stderr
        return done.lines[0]["fitted"]

    def stored(self, query):
        with self.mart.reading() as connection:
            return [tuple(row) for row in connection.execute(text(query))]


def sql_check(name, sql, *bounds, **keys):
    return {"name": name, "sql": sql, "bounds": list(bounds), **keys}

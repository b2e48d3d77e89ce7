"""Brings a mart's tables up to this release."""

import threading
from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from rulestream.errors import SetupError

VERSION_TABLE = "mart_version"

_MIGRATIONS = Path(__file__).with_name("migrations")
# Alembic keeps the running migration in module globals.
_ONE_AT_A_TIME = threading.Lock()


def revisions() -> list[str]:
    return sorted(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))


def is_current(connection: Connection, place: str) -> bool:
    """Raises SetupError for a mart that a later release has migrated."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    found, known = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE))), revisions()
    if found is not None and found not in known:
        raise SetupError(
            f"the mart at {place} is from a later release of rulestream: its tables are at revision {found}, "
            f"and this release knows up to {known[-1]}; upgrade rulestream"
        )
    return found == known[-1]


def migrate(connection: Connection) -> None:
    """Within the caller's transaction, so that a migration happens whole or not at all."""
    from alembic import command, config

    setup = config.Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    setup.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with _ONE_AT_A_TIME:
        command.upgrade(setup, "head")

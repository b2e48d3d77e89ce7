"""What MySQL and MariaDB need: a read-only session, a time zone, and a way to stop a query."""

from datetime import datetime, timedelta
from importlib.util import find_spec
from zoneinfo import ZoneInfo

import sqlalchemy as sa

DIALECTS = ("mysql", "mariadb")
"""The first may name a server of either kind."""

_SESSION_ID = "rulestream_session_id"
_LONGEST_LIMIT_SECONDS = 4_000_000


def with_driver(url: sa.URL) -> sa.URL:
    """SQLAlchemy's default, mysqlclient, where it is installed, and otherwise PyMySQL."""
    return url if find_spec("MySQLdb") else url.set(drivername=f"{url.drivername}+pymysql")


def read_only_engine(url: sa.URL, timeout: timedelta) -> sa.Engine:
    # The server's own limit ends a query whose client has died. It also counts the time that we spend on the rows.
    seconds = min(int(10 * timeout.total_seconds()) + 2, _LONGEST_LIMIT_SECONDS)

    def begin(connection: sa.Connection) -> None:
        connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
        session_id, version = connection.exec_driver_sql("SELECT connection_id(), version()").one()
        connection.info[_SESSION_ID] = int(session_id)
        # By default, a recursive query ends after 1,000 steps: in MariaDB with only a warning.
        if "mariadb" in version.lower():
            limits = f"max_statement_time = {seconds}, max_recursive_iterations = {2**32 - 1}"
        else:
            limits = f"max_execution_time = {seconds * 1000}, cte_max_recursion_depth = {2**32 - 1}"
        # By default, a quotient gains only four places, and a small share is rounded to 0.
        connection.exec_driver_sql(f"SET SESSION {limits}, div_precision_increment = 16")

    engine = sa.create_engine(url, poolclass=sa.NullPool)
    sa.event.listen(engine, "engine_connect", begin)
    return engine


def set_zone(connection: sa.Connection, zone: ZoneInfo) -> None:
    """A server knows zones by name only if their tables were loaded. Without them, today's offset stands in."""
    is_known = connection.scalar(sa.text("SELECT convert_tz(now(), '+00:00', :zone)"), {"zone": zone.key})
    offset = f"{datetime.now(zone):%z}"
    name = zone.key if is_known else f"{offset[:3]}:{offset[3:5]}"
    connection.execute(sa.text("SET SESSION time_zone = :zone"), {"zone": name})


def kill_query(connection: sa.Connection) -> None:
    """From a second connection. Any login may stop its own queries."""
    with connection.engine.connect() as other:
        other.exec_driver_sql(f"KILL QUERY {connection.info[_SESSION_ID]}")

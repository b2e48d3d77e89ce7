import contextlib

import pytest
from sqlalchemy import text

from rulestream.errors import OutageError
from rulestream.mart.database import Mart, write_lock
from tests.mart.feed import rows


def test_a_loader_that_freezes_in_its_turn_loses_the_turn_and_its_batch(postgres):
    with Mart(postgres.create_database().url) as mart, contextlib.ExitStack() as frozen:
        frozen.enter_context(write_lock(mart)).execute(text("INSERT INTO offsets VALUES ('p', 't', 0, 1)"))
        with write_lock(mart, patience=0.5) as connection:
            connection.execute(text("INSERT INTO offsets VALUES ('p', 't', 0, 2)"))
        with pytest.raises(OutageError, match="cannot use the mart"):
            frozen.close()
        assert rows(mart, "SELECT next_offset FROM offsets") == [(2,)]


def test_a_loader_that_is_busy_in_the_database_keeps_its_turn(postgres):
    with Mart(postgres.create_database().url) as mart, write_lock(mart) as busy:
        backend = busy.connection.driver_connection.pgconn
        backend.send_query(b"SELECT pg_sleep(60)")
        with pytest.raises(OutageError, match="other loaders have been writing"), write_lock(mart, patience=0.2):
            pass
        busy.connection.driver_connection.cancel()
        assert b"canceling statement" in backend.get_result().error_message
        assert backend.get_result() is None

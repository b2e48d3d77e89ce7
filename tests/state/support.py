import textwrap
from dataclasses import replace

import pytest

from rulestream.codecs.messages import PlainMessage
from rulestream.engine.engine import Engine
from rulestream.state.database import DatabaseStore
from rulestream.state.settings import StateSettings
from tests.engine.support import compact, loads
from tests.tools.support import ruleset

HOUR = 3_600_000
NOW = 1_800_000_000_000


def message(value, key=None, at=NOW, offset=0, partition=0):
    """`at` is the Kafka timestamp."""
    data, key = (None if each is None else compact(each) for each in (value, key))
    return PlainMessage(data, key, None, "in", at, partition, offset)


def numbered(messages, start=0):
    each = (one if isinstance(one, PlainMessage) else message(one) for one in messages)
    return [replace(one, offset_number=offset) for offset, one in enumerate(each, start)]


def change(op, row, key, at=NOW):
    before, after = (row, None) if op == "d" else (None, row)
    return message({"before": before, "after": after, "source": {"table": "t"}, "op": op}, {"id": key}, at)


def entries(processed):
    assert processed.error is None
    if processed.outcome is None:
        return None
    document = loads(processed.value)
    return (document.get("after") or document)["_quality"]["results"]


def last_statuses(batch):
    """Of each record's last entry; `-` where no rules ran."""
    found = [(entries(each) or [{"status": "-"}])[-1] for each in batch]
    return " ".join("ERROR" if "error" in entry else entry.get("reason", entry["status"]) for entry in found)


class Place:
    """A database, with a clock that the test sets."""

    def __init__(self, url, folder):
        self.url, self.folder, self.seconds, self.stores = url, folder, NOW / 1000, []

    def store(self, read_only=False, **settings):
        settings = StateSettings(**{"url": self.url} | settings).resolved(self.folder, "test")
        self.stores.append(DatabaseStore(settings, "test/p", read_only=read_only, clock=lambda: self.seconds))
        return self.stores[-1]

    def engine(self, rules, head="", **options):
        engine = Engine(ruleset(rules, textwrap.dedent(head)), state=(store := self.store(**options)))
        store.open(store.find() or store.create(), engine.trackers)
        return engine


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    url = "sqlite:///s.db" if request.param == "sqlite" else request.getfixturevalue("postgres").create_database().url
    yield (made := Place(url, tmp_path))
    for store in made.stores:
        store.connection.close()

import pytest

from rulestream.engine.processor import Processor
from rulestream.io.items import AvroBlock, Unreadable
from rulestream.tools.validate import processed
from tests.engine.support import ruleset

SCHEMA = {"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}]}


@pytest.mark.parametrize(
    "items",
    [
        [(1, b'{"id": 1}'), (2, b'{"id": 2}')],
        [(1, {"id": 1}), (2, {"id": 2})],
        [(1, AvroBlock(SCHEMA, b"\x02\x04", 2))],
    ],
    ids=["json", "csv", "avro"],
)
def test_an_unexpected_exception_is_one_records_error(items):
    def watch(_, row):
        if row["id"] == 1:
            raise KeyError("secret")

    (_, first), (_, second) = processed(items, Processor(ruleset("- {name: r, test: id > 0}"), watch=watch))
    assert "unexpected KeyError" in first.reason
    assert "secret" not in first.reason
    assert not isinstance(second, Unreadable)

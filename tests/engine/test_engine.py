import pytest

from rulestream.codecs.messages import FileRecord
from rulestream.engine.engine import Engine
from rulestream.io.items import AvroBlock
from tests.engine.support import encode, processor, record, ruleset, without_result
from tests.support.engine import shown_every_row

SCHEMA = {"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}]}
BLOCK = AvroBlock(SCHEMA, b"\x02\x04", 2)


@pytest.mark.parametrize(
    "records",
    [
        [FileRecord(b'{"id": 1}'), FileRecord(b'{"id": 2}')],
        [FileRecord({"id": 1}), FileRecord({"id": 2})],
        [FileRecord(BLOCK, index=0), FileRecord(BLOCK, index=1)],
    ],
    ids=["json", "csv", "avro"],
)
def test_an_unexpected_exception_is_one_records_error(records):
    def on_row(row):
        if row["id"] == 1:
            raise KeyError("secret")

    first, second = Engine(ruleset("- {name: r, test: id > 0}"), observer=shown_every_row(on_row)).process(records)
    assert "unexpected KeyError" in str(first.error)
    assert "secret" not in str(first.error)
    assert second.error is None


def test_declared_types_of_an_avro_file_are_for_the_rules_and_leave_other_values_as_they_are():
    schema = record({"price": "string", "at": "long"})
    types = {"price": {"type": "decimal", "encoding": "string"}, "at": {"type": "timestamp", "unit": "ms"}}
    rules = processor("- {name: r, field: twice, set: price * 2}", types)
    [processed] = rules.process_block(schema, encode(schema, {"price": "1.10", "at": 5}), 1)
    assert processed.error is None
    assert without_result(processed.value) == b'{"price":"1.10","at":5,"twice":2.20}'

"""The generated readers and the splicing, held to fastavro on random schemas."""

import json
import random
from decimal import Decimal

import pytest

from rulestream.codecs.avro.readers import reader
from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.avro.splicing import splice
from rulestream.codecs.projection import EVERYTHING, NOTHING, Projection
from rulestream.codecs.types import RecordShape
from rulestream.errors import BadRecordError
from rulestream.expr.context import Context
from rulestream.expr.paths import EACH, path_of, value_at
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import EvaluationError
from tests.codecs.avro.random_avro import RandomAvro
from tests.engine.support import decode, encode, record


def read(schema, data, projection=EVERYTHING, nesting=100):
    return reader(AvroSchema(schema).root, projection, Context(), nesting)(data, 0, [])


def comparable(value):
    """Without null fields, which a derived schema adds, and with numbers as fastavro gives them."""
    if isinstance(value, dict):
        return {key: comparable(member) for key, member in value.items() if member is not None}
    if isinstance(value, list):
        return list(map(comparable, value))
    return float(value) if isinstance(value, Decimal) else value


def places(value, place=()):
    if place:
        yield place
    if isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(member, (*place, step))


def cases(count):
    for seed in range(count):
        avro = RandomAvro(chance := random.Random(seed))
        yield seed, chance, avro, avro.datum(avro.schema)


def test_reads_what_fastavro_reads_and_steps_over_as_much():
    for seed, _, avro, data in cases(300):
        value, end = read(avro.schema, data)
        assert (comparable(value), end) == (comparable(decode(avro.schema, data)), len(data)), seed
        assert read(avro.schema, data, NOTHING) == ({}, len(data)), seed


def test_reads_the_wanted_places():
    for seed, chance, avro, data in cases(300):
        whole = decode(avro.schema, data)
        chosen = chance.choices(list(places(whole)), k=2)
        value, end = read(avro.schema, data, Projection(reads=frozenset(map(path_of, chosen))))
        assert end == len(data), seed
        assert value.keys() == {place[0] for place in chosen}, seed
        for place in chosen:
            assert comparable(value_at(value, place)) == comparable(value_at(whole, place)), seed


def test_a_spelt_schema_means_the_same():
    for seed, _, avro, data in cases(100):
        assert decode(json.loads(AvroSchema(avro.schema).serialize()), data) == decode(avro.schema, data), seed


def test_splices_writes_and_new_fields_anywhere():
    written = 0
    for seed, chance, avro, data in cases(600):
        schema, expected = AvroSchema(avro.schema), decode(avro.schema, data)
        shape = RecordShape(schema.root)
        existing = list(places(expected))
        objects = [place for place in [(), *existing] if isinstance(value_at(expected, place), dict)]
        new = (*chance.choice(objects), *chance.choice([["new"], ["fresh", "new"]]))
        targets = sorted({new, *chance.choices(existing, k=3)}, key=lambda place: (-len(place), str(place)))
        shape.add({path_of(new): DeclaredType("string")}, schema)
        paths = frozenset(map(path_of, targets))
        row, end = reader(schema.root, Projection(paths, writes=paths), Context(), 100)(data, 0, slots := [])
        derived = json.loads(schema.serialize())
        assert comparable(decode(derived, splice(b"", data, slots, 0, end))) == comparable(expected), seed

        other = read(avro.schema, avro.datum(avro.schema))[0]
        for place in targets:
            value = "text" if place == new else value_at(other, place)
            if "fresh" in place:
                place, value = place[:-1], {"new": value}
            try:
                value = shape.column(path_of(place)).fit(value)
            except (EvaluationError, AttributeError):
                continue
            for document in (row, expected):
                value_at(document, place[:-1])[place[-1]] = value
            written += 1
        assert comparable(decode(derived, splice(b"", data, slots, 0, end))) == comparable(expected), seed
    assert written > 1500


def test_what_no_rule_wrote_keeps_its_bytes():
    for seed, chance, avro, data in cases(200):
        paths = frozenset(map(path_of, chance.choices(list(places(decode(avro.schema, data))), k=3)))
        _, end = reader(AvroSchema(avro.schema).root, Projection(paths, writes=paths), Context(), 100)(
            data, 0, slots := []
        )
        assert splice(b"", data, slots, 0, end) == data, seed


def test_a_cut_or_lengthened_datum_never_passes_for_whole():
    for seed, chance, avro, data in cases(200):
        for projection in (EVERYTHING, NOTHING):
            read_it = reader(AvroSchema(avro.schema).root, projection, Context(), 100)
            for spoilt in {data + b"\0", *(data[: chance.randrange(len(data))] for _ in range(5) if data)}:
                try:
                    assert read_it(spoilt, 0, [])[1] != len(spoilt), seed
                except BadRecordError:
                    continue


def test_garbage_raises_nothing_but_bad_record():
    refused = 0
    for _, chance, avro, data in cases(200):
        read_it = reader(AvroSchema(avro.schema).root, chance.choice([EVERYTHING, NOTHING]), Context(), 100)
        for _ in range(10):
            place = chance.randrange(len(data) + 1)
            try:
                read_it(data[:place] + chance.randbytes(3) + data[place:], 0, [])
            except BadRecordError:
                refused += 1
    assert refused > 300


def test_a_sized_block_states_its_new_size():
    schema = record({"items": {"type": "array", "items": "string"}})
    paths = frozenset({("items", EACH)})
    data = encode("long", -2) + encode("long", 4) + b"\2a\2b\0"
    row, end = reader(AvroSchema(schema).root, Projection(paths, writes=paths), Context(), 100)(data, 0, slots := [])
    row["items"][0] = "long"
    assert splice(b"", data, slots, 0, end) == encode("long", -2) + encode("long", 7) + b"\x08long\2b\0"


@pytest.mark.parametrize(
    ("of", "data", "reason"),
    [
        ("string", b"\1", "negative"),
        ("string", b"\2\xff", "not UTF-8"),
        ("long", b"\xff" * 11, "64 bits"),
        (["null", "int"], b"\4", "no such branch"),
        ({"type": "array", "items": "null"}, encode("long", 2**60), "more items"),
    ],
)
def test_says_how_a_datum_is_wrong(of, data, reason):
    with pytest.raises(BadRecordError, match=reason):
        read(record({"a": of}), data)


def test_a_record_that_holds_itself_has_a_limit():
    chain = record({"next": ["null", "Order"]})
    assert read(chain, b"\2" * 19 + b"\0", nesting=20)[1] == 20
    with pytest.raises(BadRecordError, match="more than 20 deep"):
        read(chain, b"\2" * 5000 + b"\0", nesting=20)


def test_a_schema_may_lie_deeper_than_python_nests_loops():
    of, datum = "int", 7
    for _ in range(40):
        of, datum = {"type": "array", "items": of}, [datum]
    assert read(record({"a": of}), encode(record({"a": of}), {"a": datum}))[0] == {"a": datum}


def test_a_union_may_have_more_branches_than_a_byte_counts():
    schema = record({"a": [record({"n": "int"}, f"R{number}") for number in range(70)]})
    assert read(schema, encode("long", 69) + b"\2")[0] == {"a": {"n": 1}}


def test_a_float_counts_as_its_shortest_spelling():
    schema = record({"a": "float", "b": "double"})
    assert read(schema, encode(schema, {"a": 0.1, "b": 0.1}))[0] == {"a": Decimal("0.1"), "b": Decimal("0.1")}

import json

import pytest

from rulestream.errors import SetupError
from rulestream.expr.values import Kind
from rulestream.rules import lookup_files as lookup_sources
from tests.rules.support import ruleset_of, run, run_capped


def test_a_lookups_repeated_key_is_rejected_even_if_its_first_value_is_null(tmp_path):
    (tmp_path / "l.csv").write_text("code,name\nDE,\nDE,Germany\n")
    with pytest.raises(SetupError, match="an earlier row has the key DE"):
        ruleset_of("- {name: a}", "lookups: {l: {file: l.csv, key: code, value: name}}\n", tmp_path)


def test_a_long_lookup_loads_in_little_memory(tmp_path):
    rows = "".join(f"C{n},Zoë {n},City {n % 50},{n}.5\n" for n in range(250_000))
    (tmp_path / "l.csv").write_text(f"id,name,city,credit\n{rows}", encoding="utf-8")
    rules, head = "- {name: l, field: out, set: \"lookup('l', id).credit\"}", "lookups: {l: {file: l.csv, key: id}}\n"
    assert run_capped(rules, head, {"id": "C249999"}, tmp_path, 200) == ["9c7fc86f2d4d", "249999.5"]


@pytest.mark.parametrize("name", ["l.csv", "l.json"])
def test_packed_rows_read_as_plain_ones(name, tmp_path, monkeypatch):
    rows = [
        {"id": n, "rate": 1.5 * n, "day": "2024-02-29", "at": "2024-02-29T10:00:00.120+02:00", "from": "17:30", "s": s}
        for n, s in enumerate(["Zoë", None, "\\"])
    ]
    lines = [rows[0], *(["" if cell is None else str(cell) for cell in row.values()] for row in rows)]
    (tmp_path / "l.csv").write_text("\n".join(map(",".join, lines)), encoding="utf-8")
    (tmp_path / "l.json").write_text(json.dumps([*rows, {"id": 3, "more": {"xs": [1e30, True]}}, rows[2]], indent=1))
    types = "{rate: 'decimal(4,2)', day: date, at: timestamp, from: time}"
    head = f"lookups: {{l: {{file: {name}, key: id, types: {types}}}}}\n"
    rules = "- {name: l, each: 'ids[*]', set: \"lookup('l', _item, 'none')\"}"
    plain = ruleset_of(rules, head, tmp_path)
    monkeypatch.setattr(lookup_sources, "_UNPACKED_ROWS", 0)
    packed = ruleset_of(rules, head, tmp_path)
    assert {type(entry) for entry in packed.lookups["l"].entries.values()} == {bytes}
    assert repr(run(packed, {"ids": [*range(5)]})) == repr(run(plain, {"ids": [*range(5)]}))
    assert packed.version == plain.version
    inferred = packed.lookups["l"].infer_type()
    assert (inferred.kind, inferred.columns["day"]) == (Kind.OBJECT, Kind.DATE)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"a": 1,\n "b" 2}', r"l\.json:2:6: this is not JSON"),
        ('{"a": 1, 2: 3}', "this is not JSON"),
        ('{"a": 1} x', "Extra data"),
        ('[{"k": 1},', "this is not JSON"),
        ('{"a": 1, "a": 1}', "the key a is repeated"),
        ('[{"k": 1, "k": 1}]', "the key k is repeated"),
        ('[{"k": 1}, 2]', "should hold an object"),
        ("5", "should hold an object"),
    ],
)
def test_a_broken_json_lookup_is_rejected(text, words, tmp_path):
    (tmp_path / "l.json").write_text(text)
    with pytest.raises(SetupError, match=words):
        ruleset_of("- {name: a}", "lookups: {l: {file: l.json, key: k}}\n", tmp_path)


def looked_up(folder, data, expression, keys="key: code", name="l.csv"):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    rules = f'- {{name: r, field: out, set: "{expression}"}}'
    return run(ruleset_of(rules, f"lookups: {{l: {{file: {name}, {keys}}}}}\n", folder), {})[0].get("out")


def test_a_column_is_found_in_any_letter_case(tmp_path, caplog):
    data = "CODE, Region \nDE,EU\n"
    assert looked_up(tmp_path, data, "lookup('l', 'DE').region") == "EU"
    assert looked_up(tmp_path, data, "[row.region for row in lookup('l', 'DE')]", "key: code, many: true") == ["EU"]
    assert not caplog.text


def test_a_column_that_the_file_lacks_gets_a_warning(tmp_path, caplog):
    assert looked_up(tmp_path, "code,region\nDE,EU\n", "lookup('l', 'DE').regoin") is None
    assert "the lookup l has no column regoin, so that is null; did you mean region?" in caplog.text


def test_a_guessed_encoding_is_named_and_a_key_overrides_it(tmp_path, caplog):
    name = "lookup('l', 1).name"
    assert looked_up(tmp_path, "code,name\n1,Genève\n".encode("cp850"), name, "key: code, encoding: cp850") == "Genève"
    data = '[{"code": 1, "name": "Genève"}]'.encode("cp850")
    assert looked_up(tmp_path, data, name, "key: code, encoding: cp850", "l.json") == "Genève"
    assert not caplog.text
    assert looked_up(tmp_path, "code,name\n1,Třebíč\n".encode("cp1250"), name) == "Třebíč"
    assert "guessed the encoding cp1250, which gives ř í č; if that is wrong, add `encoding`" in caplog.text


def test_keys_that_look_like_exported_floats_get_a_warning_until_they_are_typed(tmp_path, caplog):
    data, name = "code,name\n3.0,Post\n", "lookup('l', 3).name"
    assert (looked_up(tmp_path, data, name, "key: code, types: {code: long}"), caplog.text) == ("Post", "")
    assert looked_up(tmp_path, data, name) is None
    assert "code has keys like 3.0, which 3 does not find" in caplog.text


def test_a_lookup_takes_the_options_of_a_file_of_records(tmp_path):
    keys = "key: code, columns: [code, day, note], nulls: [NA], date_order: mdy, delimiter: ':', types: {day: date}"
    row = looked_up(tmp_path, "DE:01/02/2024:NA\n", "lookup('l', 'DE')", keys)
    assert (str(row["day"]), row["note"]) == ("2024-01-02", None)

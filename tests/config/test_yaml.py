from decimal import Decimal
from pathlib import Path

import pytest

from rulestream.config.diagnostics import InvalidFileError, SourceFile
from rulestream.config.yaml import Document, StrictModel


def read(text):
    document = Document.parse(SourceFile(Path("a.yaml"), text))
    document.raise_if_invalid()
    return document


def test_scalars_are_yaml_1_2_and_exact():
    data = read('[NO, on, 1.10, 1e3, 2024-01-01, 12:30, "007", ~, TRUE, "\\ud83d\\ude00", 1_000]').data
    assert repr(data) == repr(
        ["NO", "on", Decimal("1.10"), 1000, "2024-01-01", "12:30", "007", None, True, "😀", "1_000"]
    )


def test_dots_that_are_no_range_are_text():
    assert read('[../a.yaml, wait..., "1..5", ..]').data == ["../a.yaml", "wait...", "1..5", ".."]


def test_aliases_and_merges_are_expanded():
    assert read("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}").data["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("a: ! paid", "1:4", "tag"),
        ("a: != X", "1:4", "tag"),
        ("a:\nb: 1", "1:1", "a has no value"),
        ("a: 007", "1:4", "leading zero"),
        ("a: .inf", "1:4", "finite"),
        ("a: [10..50]", "1:4", "range"),
        ("a: [10..]", "1:4", "range"),
        ("a: [..-.5]", "1:4", "range"),
        ("a: [0..9, 20..29]", "1:4", "range"),
        ("a: [2024-01-01T00:00Z .. 2025-01-01]", "1:4", "range"),
        ("a: [10..50)\nb: 1\nc: 2", "1:4", "range"),
        ("a: {b: [10..50)}", "1:8", "range"),
        ("a: >5\nb: 1", "1:4", "quotes"),
        ("a: >-1", "1:4", "quotes"),
        ("a: |\n\nb: 1", "1:4", "empty"),
        ("a: order #{id}", "1:10", "comment"),
        ("a: #{id}", "1:1", "quotes"),
        ("a: 1\na: 2", "2:1", "repeated"),
        ("{3: a, 3.0: b}", "1:8", "repeated"),
        ("{each: items[*]}", "1:15", "quotes"),
        ("{set: round(x, 2)}", "1:7", "quotes"),
        ("{message: bad, really}", "1:16", "quotes"),
        ("message: {qty} is a lot", "1:11", "quotes"),
        ("test: 'a' in s", "1:11", "quotes"),
        ("a: > 1.80", "1:6", "quotes"),
        ('a: "\\d"', "1:6", "single quotes"),
        ("a:\n\tb: 1", "2:1", "tabs"),
        ("a: &a [*a]", "1:8", "no &a"),
        ("a: 1\n---\nb: 2", "2:1", "one YAML document"),
        ("a:\xa01\nb: 2", "1:3", "no-break space"),
        ("a:\n\xa0\xa0b: 2", "2:1", "no-break space"),
        ("```yaml\na: 1\n```", "1:1", "Markdown"),
        ("# nothing", "1:1", "empty"),
        ("[" * 200 + "]" * 200, "1:102", "100 levels"),
    ],
    ids=lambda value: value[:20],
)
def test_what_would_mislead_is_rejected_at_its_place(text, place, words):
    with pytest.raises(InvalidFileError) as raised:
        read(text)
    first = raised.value.diagnostics[0]
    assert words in first.message
    assert f"{first.line}:{first.column}" == place


def test_aliases_cannot_expand_without_bound():
    levels = [f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]" for n in range(12)]
    with pytest.raises(InvalidFileError, match="over 1,000,000 values"):
        read("\n".join(["l0: &l0 x", *levels]))


def test_a_model_names_every_error_with_a_caret():
    class Server(StrictModel):
        host: str
        port: int = 80

    class Settings(StrictModel):
        servers: list[Server]

    with pytest.raises(InvalidFileError) as raised:
        read("servers:\n  - {host: a, prot: 1}\n  - {host: [b]}").validate(Settings)
    assert str(raised.value).splitlines() == [
        "a.yaml:2:15: unknown key prot; did you mean port?",
        "    - {host: a, prot: 1}",
        "                ^",
        "a.yaml:3:12: host should be text; put it in quotes",
        "    - {host: [b]}",
        "             ^",
    ]

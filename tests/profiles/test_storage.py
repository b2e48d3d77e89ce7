import json
from pathlib import Path

import jsonschema
import pytest

from rulestream.errors import SetupError
from rulestream.profiles.description import describe
from rulestream.profiles.storage import json_schema, read_profile, read_profiles
from rulestream.rules.loader import load_ruleset
from tests.profiles.support import deviating, exact, learned, orders, write_profile

STORED = Path(__file__).parent / "stored" / "format-1.profile.json"
SCHEMA = Path(__file__).parents[2] / "schemas" / "profile.schema.json"


def test_a_profile_of_the_first_format_still_works(tmp_path):
    """The file must never be written anew: it stands for those that users keep."""
    profile = read_profile(STORED)
    assert profile.fields["total"].mean == json.loads(STORED.read_text(encoding="utf-8"))["fields"]["total"]["mean"]
    assert deviating(profile, exact(orders(500, seed=1))) == {}
    assert ("total", "mean") in deviating(profile, exact(orders(500, seed=1, total=120.5)))
    assert "  Sensitive: its values are masked." in describe(profile)
    (tmp_path / "rules.yaml").write_text(f"{{ruleset: a, stages: [{{rules: [{{name: u, profile: '{STORED}'}}]}}]}}")
    assert "u/total" in [rule.name for rule in load_ruleset(tmp_path / "rules.yaml").rules]


@pytest.mark.parametrize("tables", [["orders"], ["orders", "returns"]])
def test_profiles_come_back_as_they_were_and_fit_the_schema(tmp_path, tables):
    profiles = [learned(exact(orders(50)), table) for table in tables]
    path = write_profile(tmp_path / "p.json", *profiles)
    assert [each.plain() for each in read_profiles(path)] == [each.plain() for each in profiles]
    for each in (path, STORED):
        jsonschema.validate(json.loads(each.read_text(encoding="utf-8")), json.loads(SCHEMA.read_text()))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 1', '"format": 2', "has format 2, and this release reads 1"),
        ('"format": 1,', "", "this is not a profile"),
        ('"format": 1,', '"format": 1', r"p\.json:3:3: a profile is JSON"),
        ('"format": 1,', '"format": 1, "format": 1,', "format is repeated"),
        ('"role": "measure"', '"rol": "measure"', r"p\.json:\d+:7: .*did you mean role"),
        ('"format": 1', '"format": "1"', "a number without quotes"),
        ('"min": 0,', '"min": "0",', "are numbers, without quotes"),
        ('"nulls": 0', '"nulls": 9999', "nulls is more than count"),
        ('"role": "measure"', '"role": "measure", "limits": {"min": 5, "max": 1}', "min is greater than max"),
        ('"role": "measure"', '"role": "measure", "ignore": ["avg"]', r"p\.json:\d+:37: "),
    ],
)
def test_an_invalid_edit_is_pointed_at(tmp_path, old, new, words):
    (tmp_path / "p.json").write_text(STORED.read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")
    with pytest.raises(SetupError, match=words):
        read_profiles(tmp_path / "p.json")


def test_the_published_schema_is_up_to_date():
    assert SCHEMA.read_text(encoding="utf-8") == json_schema()

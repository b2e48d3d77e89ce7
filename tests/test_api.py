import copy
import math
from datetime import date, datetime
from decimal import Decimal

import pytest

import rulestream
from tests.rules.support import ruleset_text

RULES = """
- {name: case, field: status, set: upper(status)}
- {name: sum, field: total, set: a + b}
- {name: due, field: due, set: day + days(1)}
"""


@pytest.fixture
def ruleset(tmp_path):
    (tmp_path / "rules.yaml").write_text(ruleset_text(RULES))
    return rulestream.load(str(tmp_path / "rules.yaml"))


def test_apply_gives_a_mended_copy_with_its_result(ruleset):
    record = {"status": "a", "a": 0.1, "b": 0.2, "tags": ("x", {"y": 1e-7})}
    given = copy.deepcopy(record)
    annotated = ruleset.apply(record)
    quality = annotated.pop("_quality")
    assert repr(annotated) == repr(given | {"status": "A", "total": Decimal("0.3")})
    assert (quality["status"], quality["ruleset"], quality["version"]) == ("PASS", "case", ruleset.version)
    assert quality["results"][0] == {"rule": "case", "path": "$.status", "status": "PASS", "was": '"a"'}
    assert record == given


def test_rules_see_dates_and_a_nan_troubles_only_its_reader(ruleset):
    record = {"day": date(2024, 2, 29), "at": datetime(2024, 1, 1), "a": math.nan, "b": 1}
    annotated = ruleset.apply(record)
    assert [entry["status"] for entry in annotated.pop("_quality")["results"]] == ["SKIP", "FAIL", "PASS"]
    assert repr(annotated) == repr(record | {"due": "2024-03-01"})


@pytest.mark.parametrize("other", [1, date(2024, 2, 29), math.nan])
def test_a_change_record_is_annotated_within_after(ruleset, other):
    annotated = ruleset.apply({"before": None, "after": {"status": "a", "other": other}, "source": {}, "op": "c"})
    assert (annotated["after"]["status"], annotated["after"]["_quality"]["status"]) == ("A", "PASS")


@pytest.mark.parametrize("record", [[1], {"a": {1, 2}}, {1: "a"}])
def test_what_is_no_record_is_a_type_error(ruleset, record):
    with pytest.raises(TypeError, match="a record"):
        ruleset.apply(record)


def test_a_record_that_holds_itself_is_a_value_error(ruleset):
    record = {}
    record["parent"] = record
    with pytest.raises(ValueError, match="holds itself"):
        ruleset.apply(record)


def test_a_rule_that_writes_where_the_result_goes_is_refused(tmp_path):
    (tmp_path / "rules.yaml").write_text(ruleset_text("- {name: a, field: _quality.note, set: 1}"))
    with pytest.raises(rulestream.SetupError, match="writes to _quality, which the result replaces"):
        rulestream.load(tmp_path / "rules.yaml")


def test_a_bad_file_is_a_setup_error(tmp_path):
    with pytest.raises(rulestream.SetupError, match=r"absent\.yaml"):
        rulestream.load(tmp_path / "absent.yaml")

import pytest

from rulestream.errors import SetupError
from rulestream.mart.settings import mart_settings
from rulestream.settings.file import SettingsFile

SHARED = "name: shop\npipelines: [{name: orders, input: a, output: b, ruleset: r.yaml, results: none}]\n"


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ("url: mysql://host/db", "SQLite or PostgreSQL, not mysql"),
        ("url: quality.db", "must be a database URL"),
        ("url: 'sqlite://'", "needs a file"),
        ("retention: 90", "with its unit"),
        ("retention: 5m", "from 1d"),
        ("attributes: {sku: 'items[*].sku'}", "one value in a record"),
        ("indicators: [{pipeline: order}]", "did you mean orders?"),
        ("indicators: [{pipeline: orders, rule: q}]", "`results: none`"),
        ("indicators: [{rule: q}]", "needs its `pipeline`"),
        ("indicators: [{check: a, profile: b}]", "exactly one of"),
        ("indicators: [{of: [{check: a}]}]", "needs a `name`"),
        ("indicators: [{name: a, of: [{check: a}, {profile: a}]}]", "another indicator here is named a"),
        ("indicators: [{check: a, limits: {green: 0.9}}]", "cannot be above green"),
        ("indicators: [{check: a, wieght: 2}]", "did you mean weight?"),
    ],
)
def test_a_wrong_setting_is_rejected_with_its_line(tmp_path, section, words):
    (path := tmp_path / "settings.yaml").write_text(f"{SHARED}mart:\n  {section}\n")
    with pytest.raises(SetupError, match=r"settings\.yaml:4") as rejection:
        mart_settings(SettingsFile(path))
    assert words in str(rejection.value)

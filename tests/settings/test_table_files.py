import pytest

from rulestream.errors import SetupError
from rulestream.settings.file import SettingsFile
from tests.support.command import write_yaml
from tests.support.shop import RULES
from tests.tools.support import call


def settings_with(folder, ruleset):
    pipeline = {"name": "p", "input": "raw", "output": "good", "ruleset": ruleset}
    return write_yaml(folder / "settings.yaml", {"name": "s", "pipelines": [pipeline]})


def tables(folder, ruleset):
    return list(SettingsFile(settings_with(folder, ruleset)).settings.pipelines[0].rulesets)


def test_rule_sets_are_told_from_the_files_beside_them(tmp_path):
    folder = tmp_path / "[odd]"
    folder.mkdir()
    files = {
        "orders.yaml": RULES,
        "crm.customers.yaml": '{"ruleset": "c", "stages": []}',
        "broken.yaml": "[",
        "orders.test.yaml": "ruleset: orders.yaml\ntests: []",
        "common.yaml": "# not a ruleset: templates\ntemplates: {}",
        ".orders.yaml": RULES,
        "orders.yaml.bak": RULES,
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    assert tables(folder, "{table}.yaml") == ["broken", "crm.customers", "orders"]


def test_the_table_may_name_a_folder(tmp_path):
    (tmp_path / "t-orders").mkdir()
    (tmp_path / "t-orders" / "rules.yaml").write_text(RULES)
    assert tables(tmp_path, "t-{table}/rules.yaml") == ["orders"]


@pytest.mark.parametrize("ruleset", ["{table}/{table}.yaml", {"orders": "{table}.yaml"}])
def test_the_placeholder_stands_once_and_alone(tmp_path, ruleset):
    with pytest.raises(SetupError, match="can stand once"):
        tables(tmp_path, ruleset)


def test_the_doctor_reports_a_missing_folder_an_empty_one_and_what_loads(tmp_path):
    settings = settings_with(tmp_path, "rules/{table}.yaml")
    assert "rules/{table}.yaml: no such file" in call("doctor", settings)[1]
    (tmp_path / "rules").mkdir()
    assert "no file fits its `ruleset`" in call("doctor", settings)[1]
    (tmp_path / "rules" / "orders.yaml").write_text(RULES)
    assert "its rules load: orders@" in call("doctor", settings)[1]

import json
from pathlib import Path

import pytest

from tests.support.command import rulestream
from tests.tools.contracts.support import FILES, imported, violations
from tests.tools.support import call


def test_what_is_left_out_is_shown_at_its_place(write):
    write("schema.yml", "models:\n  - name: t\n    tests:\n      - mine\n")
    done = rulestream("import", "schema.yml", "-o", "out")
    assert done.returncode == 1
    assert done.stdout.startswith("schema.yml:4:9: not translated: the test mine is not one that import knows\n")


def test_no_file_is_overwritten_unasked(write):
    Path("out").mkdir()
    write("out/customers.yaml", "mine")
    status, output = call("import", FILES / "shop.odcs.yaml", "-o", "out")
    assert (status, "--replace" in output) == (2, True)
    assert [file.read_text() for file in Path("out").iterdir()] == ["mine"]
    imported(FILES / "shop.odcs.yaml")


def test_the_contract_itself_is_never_overwritten(write):
    write("t.yaml", "models: [{name: t}]")
    assert call("import", "t.yaml", "--replace")[0] == 2


def test_odd_table_names_stay_in_the_folder_and_apart(write, tmp_path):
    names = ["../up", "/root", "..", "a/b", "A\\b", "ö" * 300]
    write("schema.yml", json.dumps({"models": [{"name": name} for name in names]}))
    imported("schema.yml")
    written = {str(file.relative_to(tmp_path)) for file in tmp_path.rglob("*.yaml")}
    assert written == {f"out/{name}.yaml" for name in ("up", "root", "unnamed", "a-b", "A-b-2", "ö" * 60)}


@pytest.mark.parametrize(
    "name", ["a.b", "it's", "class", "null", "_root", "$", "a\\", "x: #{y}", "two\nlines", "len", "1"]
)
def test_odd_column_names(write, name):
    column = {"name": name, "required": True, "unique": True, "logicalType": "integer", "description": name}
    write("c.yaml", json.dumps({"kind": "DataContract", "schema": [{"name": "t", "properties": [column]}]}))
    imported("c.yaml")
    assert violations("t", {name: 1}) == {}
    assert len(violations("t", {})) == len(violations("t", {name: 1}, {name: 1})) == 1


@pytest.mark.parametrize("text", ['{"id": 1}', "[1]", "{kind: DataContract, apiVersion: v2.2.2}", "a: [", ""])
def test_another_kind_of_file_is_refused(write, text):
    assert call("import", write("x.yaml", text), "-o", "out")[0] == 2
    assert not Path("out").exists()


@pytest.mark.parametrize("file", sorted(FILES.iterdir()), ids=lambda file: file.name)
def test_init_points_to_import(write, file):
    status, output = call("init", "--from", file)
    assert (status, "rulestream import" in output) == (2, True)
    assert not list(Path().iterdir())


def test_init_still_takes_a_record_that_names_its_schema(write):
    write("event.json", '{"$schema": "/page/1.0", "type": "edit", "properties": {"a": 1}, "models": [{"name": "x"}]}')
    assert call("init", "--from", "event.json")[0] == 0

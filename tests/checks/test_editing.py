"""Editing checks files, and exporting and importing them."""

from pathlib import Path

import pytest

from rulestream.checks.editing import NeedsSqlError, validate_drafts, with_check
from rulestream.config.diagnostics import InvalidFileError, SourceFile
from rulestream.config.yaml import Document
from rulestream.errors import SetupError
from tests.checks.support import sql_check

TEXT = """\
# Why we count.
checks:
  - name: orders
    sql: SELECT count(*) AS value FROM orders  # all of them
    bounds: [{min: 1}]
"""
FROM_A_FORM = {"name": "codes", "template": "pattern", "with": {"table": "orders", "column": "code", "pattern": "007"}}


def save(checks, name, text, may_write_sql):
    validate_drafts(checks, {name: text}, may_write_sql=may_write_sql)
    checks.folder.write(name, text)


@pytest.fixture
def checks(site):
    site.warehouse.create("orders", "code text", [["007"]])
    site.write(TEXT)
    return site.checks


def test_an_editor_adds_a_check_from_a_template_and_comments_stay(site, checks):
    save(checks, "shop.yaml", with_check(TEXT, FROM_A_FORM), may_write_sql=False)
    save(checks, "more/new.yaml", with_check(None, FROM_A_FORM | {"name": "new"}), may_write_sql=False)
    assert checks.folder.texts()["shop.yaml"].startswith(TEXT)
    assert [run["status"] for run in site.runs()] == ["PASS"] * 3


def test_an_editor_may_change_the_bounds_of_a_check_in_sql(site, checks):
    save(checks, "shop.yaml", TEXT.replace("min: 1", "min: 2"), may_write_sql=False)
    assert site.runs()[0]["status"] == "FAIL"


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("count(*)", "1"),
        TEXT + "    database: payroll\n",
        TEXT + "templates: {null_share: {sql: SELECT 1 AS value}}",
    ],
)
def test_an_editor_cannot_write_sql_or_point_it_elsewhere(site, checks, text):
    site.configure(databases={"shop": site.warehouse.url, "payroll": site.warehouse.url})
    site.write("database: shop\n" + TEXT)
    with pytest.raises(NeedsSqlError):
        validate_drafts(site.checks, {"shop.yaml": "database: shop\n" + text}, may_write_sql=False)
    validate_drafts(site.checks, {"shop.yaml": "database: shop\n" + text}, may_write_sql=True)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("FROM", "FORM", 4, "syntax error"),
        ("AS value", "AS n", 4, "no column value"),
        ("min: 1", "min: valeu", 5, "did you mean value?"),
    ],
)
def test_the_syntax_check_asks_the_database_and_nothing_invalid_is_saved(checks, old, new, line, message):
    with pytest.raises(InvalidFileError) as failure:
        save(checks, "shop.yaml", TEXT.replace(old, new), may_write_sql=True)
    [error] = failure.value.diagnostics
    assert error.line == line
    assert message in error.message
    assert checks.folder.texts() == {"shop.yaml": TEXT}


def test_a_change_to_a_template_is_checked_in_the_files_that_use_it(site, checks):
    template = "templates: {mine: {sql: SELECT 1 AS value, bounds: []}}"
    site.write(template, "templates.yaml")
    site.use("mine")
    with pytest.raises(InvalidFileError, match=r"shop\.yaml.*no such table"):
        validate_drafts(checks, {"templates.yaml": template.replace("value", "value FROM nowhere")}, may_write_sql=True)


@pytest.mark.parametrize("name", ["../settings.yaml", "a/../../settings.yaml", "/shop.yaml", "shop.txt", ".a.yaml"])
def test_only_checks_files_within_the_folder_are_written(checks, name):
    with pytest.raises(SetupError, match="cannot be a checks file"):
        save(checks, name, "checks: []", may_write_sql=True)


@pytest.mark.parametrize(
    "text",
    [
        "checks:\n- name: a\n  sql: |\n    SELECT 1\n\n# When.\nschedule: '@daily'",
        "checks: [{name: a},]  # so far\n",
        "checks: []",
        "schedule: '@daily'",
    ],
)
def test_a_check_is_added_whatever_the_files_layout(text):
    def data(text):
        return Document.parse(SourceFile(Path(), text)).data

    entry = FROM_A_FORM | {"description": "a: #b\nsql: SELECT 1", "bounds": [{"max": 0.5}]}
    after = data(with_check(text, entry))
    after["checks"].remove(entry)
    assert after == {"checks": []} | data(text)


TEMPLATE = """\
# Ours.
templates:
  any_rows: {takes: {table: {kind: table}}, sql: "SELECT count(*) AS value FROM {{ table }}"}
"""


@pytest.fixture
def development(new_site):
    site = new_site(name="development")
    site.warehouse.create("orders", "channel text", [["web"], ["shop"]])
    site.write(TEMPLATE, "templates.yaml")
    site.write({"checks": [sql_check("trial", "SELECT 1 AS value")]}, "trial.yaml")
    site.define(
        {"name": "filled", "template": "any_rows", "with": {"table": "orders"}, "bounds": [{"min": 1}]},
        {"name": "mix", "template": "chi_square", "with": {"table": "orders", "columns": "channel"}},
    )
    site.fit()
    return site


@pytest.fixture
def production(new_site):
    site = new_site(name="production")
    site.warehouse.create("orders", "channel text", [["web"], ["shop"]])
    return site


def exported(site, *arguments):
    path = site.folder / "export.json"
    path.write_text(site.check("export", *arguments).stdout)
    return path


def test_a_group_moves_with_its_templates_and_keeps_its_versions(development, production):
    bundle = exported(development, "shop", "--with-models")
    assert str(development.folder) not in bundle.read_text()
    assert production.check("import", bundle).stdout == "new       shop.yaml\nnew       templates.yaml\nmodel     mix\n"
    assert production.checks.folder.texts()["templates.yaml"] == TEMPLATE
    here, there = ([(run["version"], run["status"]) for run in site.runs("shop")] for site in (development, production))
    assert here == there
    assert "unchanged shop.yaml" in production.check("import", bundle).stdout


def test_models_stay_behind_unless_asked_for(development, production):
    production.check("import", exported(development))
    assert "has no model" in production.runs("mix")[0]["error"]


def test_a_file_that_differs_is_replaced_only_on_request(development, production):
    production.write("# edited here\nchecks: []\n", "trial.yaml")
    bundle, before = exported(development), production.checks.folder.texts()
    assert "differ here: trial.yaml" in production.check("import", bundle).stderr
    assert "changed   trial.yaml" in production.check("import", bundle, "--dry-run").stdout
    assert production.checks.folder.texts() == before
    assert production.check("import", bundle, "--replace").status == 0
    assert production.checks.folder.texts() == development.checks.folder.texts()


def test_nothing_is_imported_unless_all_fits_the_database(development, production):
    production.warehouse.execute("ALTER TABLE orders RENAME channel TO canal")
    assert "orders has no column channel" in production.check("import", exported(development)).stderr
    assert production.checks.folder.texts() == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("checks: []", "is not what `rulestream check export` writes"),
        ('{"format": 2, "parts": []}', "has format 2"),
        ('{"format": 1, "files": {"../settings.yaml": "checks: []"}}', "cannot be a checks file"),
        ('{"format": 1, "files": {}, "models": {"mix": {}}}', "no such check"),
    ],
)
def test_a_wrong_export_is_rejected(production, text, message):
    (path := production.folder / "export.json").write_text(text)
    assert message in production.check("import", path).stderr

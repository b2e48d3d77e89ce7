import pytest

from tests.checks.support import sql_check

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
def test_a_wrong_export_is_refused(production, text, message):
    (path := production.folder / "export.json").write_text(text)
    assert message in production.check("import", path).stderr

import pytest

CHECK = "checks:\n  - "
SQL = CHECK + "{name: a, sql: SELECT 1 AS value, "
VALID = SQL + "bounds: []}\n"
NULLS = CHECK + "{name: a, template: null_share, "


@pytest.mark.parametrize(
    ("text", "under_the_caret", "message"),
    [
        (SQL + "bound: []}", "bound:", "unknown key bound; did you mean bounds?"),
        (SQL + "}", "{name", "a check needs bounds"),
        (SQL + "bounds: [{severity: WARN}]}", "{severity", "needs min, max or both"),
        (SQL + "bounds: [{min: 2, max: 1}]}", "{min", "min is above max"),
        (SQL + "bounds: [{max: 1, when: 'a == wekday(b)'}]}", "wekday", "did you mean weekday"),
        (SQL + "bounds: [], with: {table: t}}", "with", "with needs a template"),
        (SQL + "bounds: [], database: shops}", "shops", "did you mean shop?"),
        (SQL + "bounds: [], incremental: true}", "{name", "needs parameters"),
        (SQL + "bounds: [], parameters: {since: {type: date, default: soon}}}", "soon", "is not a date"),
        (SQL + "bounds: [], method: forecast}", "SELECT", "from :day to before :next_day"),
        (CHECK + "{name: a, bounds: []}", "{name", "either template or sql"),
        (CHECK + "{name: a, sql: 'SELECT :since', bounds: []}", ":since", "there is no parameter since"),
        (CHECK + "{name: a, sql: \"SELECT ':day'\", bounds: []}", '"SELECT', "remove the quotes"),
        (CHECK + "{name: a, sql: DELETE FROM t, bounds: []}", "DELETE", "only a query"),
        (CHECK + "{name: a, template: nul_share}", "nul_share", "did you mean null_share?"),
        (NULLS + "with: {table: t}}", "{table", "null_share needs column"),
        (NULLS + "with: {table: t, column: c, bye: d}}", "bye", "did you mean by?"),
        (NULLS + "with: {table: t, column: [c, d]}}", "[c", "move the list under for_each"),
        (NULLS + "sql: SELECT 1}", "sql", "is the template's to give"),
        (NULLS + "with: {table: t, column: c}, fitted: {}}", "{}", "no model to fit"),
        (CHECK + "{name: a, template: pattern, with: {table: t, column: c, pattern: '('}}", "'('", "not an RE2"),
        (CHECK + "{name: a, template: forecast, with: {table: t, daily: c, only: d}}", "{table", "go together"),
        (VALID + "  - {name: a, sql: SELECT 2, bounds: []}", "a, sql: SELECT 2", "the check a is defined at"),
        (VALID + "schedule: 0 25 * * *", "0 25", "bad hour"),
        (VALID + "timezone: Europe/Berln", "Europe", "did you mean Europe/Berlin?"),
        (VALID + "event: {topic: done, parameters: {day: loaded}}", "day", "no check here has the parameter day"),
        (SQL + "bounds: [], parameters: {n: {type: number}}}\nschedule: '@daily'", "'@daily", "give that a default"),
        ("templates:\n  t:\n    sql: SELECT {{ tabel }}\n    takes: {table: {kind: table}}", "tabel", "mean table?"),
        ("templates:\n  t:\n    sql: |\n      SELECT 1\n      {% fi %}", "{% fi", "not valid Jinja"),
        ("templates:\n  t: {sql: SELECT 1, takes: {c: {kind: column}}}", "{kind", "a column needs a table"),
    ],
)
def test_an_error_is_pointed_at_and_nothing_runs(site, text, under_the_caret, message):
    site.write(text)
    done = site.check("run")
    assert (done.status, done.stdout) == (2, "")
    title, excerpt, caret = done.stderr.splitlines()
    assert message in title
    assert excerpt[caret.index("^") :].startswith(under_the_caret)


def test_a_template_cannot_reach_into_python(site):
    site.write("templates:\n  t: {sql: 'SELECT {{ dialect.__class__ }}', bounds: []}\nchecks: [{name: a, template: t}]")
    assert "unsafe" in site.check("run").stderr


def test_the_environment_is_not_read_in_a_checks_file(site, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    site.write(CHECK + """{name: a, sql: "SELECT '${SECRET}' AS word, 1 AS value", bounds: []}""")
    assert site.results()[0]["dimensions"] == {"word": "${SECRET}"}


def test_files_below_the_folder_count_and_hidden_ones_do_not(site):
    for folder in ("sales", "..data"):
        (site.folder / "checks" / folder).mkdir()
        site.write(VALID, f"{folder}/Daily sales.YML")
    assert [run["group"] for run in site.runs()] == ["Daily_sales"]

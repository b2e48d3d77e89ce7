"""Functions from plug-in files: what they get, what they may return, and where they can be loaded from."""

import json
from decimal import Decimal

import pytest

import rulestream
from rulestream.plugins import using_plugins
from rulestream.rules.lint import lint
from tests.console.site import Site, words
from tests.rules.support import ruleset_of, ruleset_text, run
from tests.tools.support import call

RECORD = {"n": Decimal("2.0"), "s": "secret", "xs": [1, Decimal("2.5")], "o": {"a": [1]}}


@pytest.fixture
def rules_with(plugin):
    def load(code, expression, head=""):
        with using_plugins([plugin(f"@function\n{code}")]):
            return ruleset_of(f"- {json.dumps({'name': 'r', 'field': 'out', 'set': expression})}", head)

    return load


@pytest.mark.parametrize(
    ("code", "expression", "value"),
    [
        (
            "def f(a: int, b: float, c: Decimal, d): return repr((a, b, c, d))",
            "f(n, 1, 1, n)",
            "(2, 1.0, Decimal('1'), Decimal('2.0'))",
        ),
        (
            "def f(a: list[float], b: dict[str, list[Decimal]]): return repr((a, b))",
            "f(xs, o)",
            "([1.0, 2.5], {'a': [Decimal('1')]})",
        ),
        ("def f(a, b=1, /, c=2, *, d: int = 3): return [a, b, c, d]", "f(0, d=n)", [0, 1, 2, 2]),
        ("def f(a: str | int) -> float: return 0.1", "f(s) + f(n)", Decimal("0.2")),
        (
            "def f(a: date) -> datetime: return datetime(a.year, 1, 1)",
            "text(f(date('2024-02-29')))",
            "2024-01-01T00:00:00Z",
        ),
        ("def f(): return (1, {'a': None})", "f()", [1, {"a": None}]),
        ("def f(a: str | None) -> str: raise SystemExit", "coalesce(f(missing), 'not called')", "not called"),
        ("def f(a: str) -> bool: return None", "f(s) is null", True),
        ("def f(a: dict, b): a['a'].clear(); b.clear()", "coalesce(f(o, xs), 'unchanged')", "unchanged"),
    ],
)
def test_values_cross_as_annotated(rules_with, code, expression, value):
    assert run(rules_with(code, expression), RECORD)[0] == RECORD | {"out": value}


@pytest.mark.parametrize(
    ("code", "expression", "error"),
    [
        (
            "def f(a): raise ValueError('too {} odd')",
            "f(n)",
            'f() raised ValueError at extra.py:7, with the text "too {} odd"',
        ),
        ("def f(a): raise SystemExit", "f(n)", "f() raised SystemExit at extra.py:7"),
        ("def f(a): return int(a)", "f(s)", "f() raised ValueError at extra.py:7, with the text ***"),
        ("def f(a: str): ...", "f(n)", "f() needs text, not the number 2.0"),
        ("def f(a: int): ...", "f(xs[1])", "the number 2.5 is not a whole number"),
        ("def f(a: list[str]): ...", "f(xs)", "f() needs members of the kind text, not the number 1"),
        ("def f() -> bool: return 1", "f()", "f() returned the number 1, but declares the kind boolean"),
        ("def f(): return {1}", "f()", "f() returned what rules cannot use"),
        ("def f() -> float: return float('nan')", "f() > 0", "NaN is not a finite number"),
        ("def f() -> str: return 'a' * 2**26", "f()", "too large"),
    ],
)
def test_what_goes_wrong_is_the_rules_error(rules_with, code, expression, error):
    row, [entry] = run(rules_with(code, expression, "sensitive: [s]\n"), RECORD)
    assert (row, entry["status"]) == (RECORD, "FAIL")
    assert error in entry["error"]


def test_it_is_called_for_each_record_even_with_constants(plugin, tmp_path):
    (tmp_path / "rules.yaml").write_text(ruleset_text("- {name: r, field: n, set: following(1)}"))
    file = plugin("seen = []\n@function\ndef following(step: int) -> int: seen.append(step); return sum(seen)")
    rules = rulestream.load(tmp_path / "rules.yaml", plugins=[file])
    assert [rules.apply({})["n"] for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("f(1, [])", "f() needs text, and 1 is a number"),
        ("f(s, [text(x) for x in xs])", "a number is needed here, and text(x) is text"),
        ("f(s, xs) + 1", "f(s, xs) is a boolean"),
    ],
)
def test_lint_has_its_types(rules_with, expression, problem):
    [warning] = lint(rules_with("def f(a: str, b: list[int]) -> bool: ...", expression))
    assert problem in warning.diagnostic.message


@pytest.mark.parametrize(
    ("code", "expression", "problem"),
    [
        ("def f(a, b=1): ...", "f()", r"do not fit f\(a\[, b\]\)"),
        ("def is_sku(a): ...", "is_skus(s)", "did you mean is_sku?"),
        ("def f(a: set[int]): ...", "f(s)", r"f, at .*extra.py:6, has the annotation set\[int\]; write str, "),
        ("def f(a: Absent): ...", "f(s)", "cannot be evaluated: NameError"),
        ("def f(*a): ...", "f(s)", r"has the parameter \*a"),
        ("def f(_now): ...", "f()", "has the parameter _now"),
        ("async def f(a): ...", "f(s)", "has to be a plain function"),
        ("def upper(a): ...", "upper(s)", "has the name of a built-in function"),
        ("def f(a): ...\nimport absent", "f(s)", "extra.py:8: this plug-in cannot be loaded: ModuleNotFoundError"),
        ("def f(a:", "f(s)", r"cannot be loaded: SyntaxError: .*line 7"),
        ("class F: ...", "F()", "F has to be a function"),
    ],
)
def test_a_wrong_plugin_or_call_does_not_load(rules_with, code, expression, problem):
    with pytest.raises(rulestream.SetupError, match=problem):
        rules_with(code, expression)


def test_a_wrong_file_is_named(plugin, manual):
    twin = plugin("@function\ndef is_sku(s): ...", "twin.py")
    for file, problem in [
        (manual / "absent.py", "absent.py: cannot read this plug-in"),
        (manual / "orders.yaml", "a plug-in is a Python file"),
        (plugin("def is_sku(s): ..."), "nothing here has @rulestream.function"),
        (twin, "twin.py:6, has the name of the function at .*shop.py"),
    ]:
        with pytest.raises(rulestream.SetupError, match=problem):
            rulestream.load(manual / "orders.yaml", plugins=[manual / "shop.py", file])


def test_the_api_gives_plugins_only_to_the_rule_set_that_asks(manual):
    rules = rulestream.load(manual / "orders.yaml", plugins=[str(manual / "shop.py")] * 2)
    with pytest.raises(rulestream.SetupError, match="there is no function is_sku"):
        rulestream.load(manual / "orders.yaml")
    assert [rules.apply({"sku": sku})["_quality"]["status"] for sku in ("AB-1234", "AB-12")] == ["PASS", "FAIL"]


@pytest.mark.parametrize("key", ["plugins", "include"])
def test_a_rule_file_cannot_load_code(plugin, tmp_path, key):
    plugin(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    (tmp_path / "rules.yaml").write_text(ruleset_text("- {name: r, test: extra()}", f"{key}: [extra.py]\n"))
    with pytest.raises(rulestream.SetupError):
        rulestream.load(tmp_path / "rules.yaml")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "command",
    [
        "lint orders.yaml",
        "test",
        "explain orders.yaml orders.jsonl",
        "diff orders.yaml orders.yaml orders.jsonl",
        "profile learn orders.jsonl --ruleset orders.yaml -o profile.json",
    ],
)
def test_each_command_takes_plugins(manual, monkeypatch, command):
    monkeypatch.chdir(manual)
    (manual / "orders.jsonl").write_text('{"sku": "AB-1234"}\n')
    (manual / "orders.test.yaml").write_text("tests: [{name: short, record: {sku: AB-12}, status: FAIL}]")
    status, printed = call(*command.split())
    assert (status, "see --plugin" in printed) == (2, True), printed
    status, printed = call(*command.split(), "--plugin", "shop.py")
    assert status == 0, printed


def test_the_settings_name_files_beside_them(manual):
    assert call("lint", manual / "orders.yaml", "--config", manual / "settings.yaml")[0] == 0
    (manual / "settings.yaml").write_text("name: shop\nplugins: [absent.py]\n")
    for command in (("lint", manual / "orders.yaml", "--config"), ("doctor",)):
        status, printed = call(*command, manual / "settings.yaml")
        assert status != 0
        assert "settings.yaml:2:" in printed
        assert "absent.py: cannot read this plug-in" in printed


def test_a_console_editor_can_call_them(manual, tmp_path):
    with Site(tmp_path) as site:
        site.settings["plugins"] = ["manual/shop.py"]
        site.rules.write_text("{ruleset: orders, stages: []}")
        editor, text = site.serve().client("editor"), (manual / "orders.yaml").read_text()
        page = editor.edit("/edit/rules/orders.yaml", text, "explain", pasted='{"sku": "AB-1234"}')
        assert "PASS sku $.sku" in words(page)

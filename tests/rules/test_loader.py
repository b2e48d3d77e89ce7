import textwrap
from decimal import Decimal

import pytest

from rulestream.errors import SetupError
from rulestream.expr.paths import EACH
from rulestream.expr.values import Kind
from rulestream.rules.program import Program
from tests.rules.support import from_text, ruleset_of, run


def load_errors(rules, head="", **more):
    with pytest.raises(SetupError) as raised:
        Program(ruleset_of(rules, head, **more))
    return str(raised.value)


def test_every_error_is_listed_in_order_with_a_caret():
    rules = """
    - {name: a, severty: WARN, test: "n > 0 and uper(s)"}
    - name: b
      message: 'it''s {n +}'
      test: >
        n > 0 and
        n = 1
    """
    assert load_errors(rules) == textwrap.dedent("""\
        rules.yaml:5:19: unknown key severty; did you mean severity?
                - {name: a, severty: WARN, test: "n > 0 and uper(s)"}
                            ^
        rules.yaml:5:51: there is no function uper; did you mean upper(s)? (for a plug-in, see --plugin)
                - {name: a, severty: WARN, test: "n > 0 and uper(s)"}
                                                            ^
        rules.yaml:7:29: this is not an expression: invalid syntax
                  message: 'it''s {n +}'
                                      ^
        rules.yaml:10:13: this is not an expression; compare with ==
                    n = 1
                      ^""")


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("- {test: a}", "has no name"),
        ("- {name: a/b}", "only letters"),
        ("- just text", "mapping"),
        ("- {name: a, severity: ERROR}", "'FAIL', 'WARN' or 'PASS'"),
        ("- {name: a, set: 1}", "needs a `field`"),
        ("- {name: a, field: x, set: [1]}", "{value: ...}"),
        ("- {name: a, field: _root.x, set: 1}", "_root is for expressions"),
        ("- {name: a, each: '_item.xs[*]'}", "_item is for expressions"),
        ("- {name: a, each: items}", "write items[*]"),
        ("- {name: a, each: 'items[0]'}", "only names and [*]"),
        ("- {name: a, each: 'items[*].qty'}", "put the rest of the path in `field`"),
        ("- {name: a, field: 'items[*].qty'}", "in `each`"),
        ("- {name: a, message: 'a { b'}", "write {{"),
        ("- {name: a, all: []}", "at least one member"),
        ("- {name: a, test: x, all: [{name: b}]}", "test does not go with all"),
        ("- {name: a, all: [{name: b}], until_fail: [{name: b}]}", "only one of"),
        ("- {name: a, all: [{name: b}, {name: b}]}", "named a/b too"),
        ("- {name: a, field: x, until_pass: [{name: b, test: y, fix: 1}]}", "an alternative has no fix"),
        ("- {name: a, each: 'x[*].y[*]', all: [{name: b, each: '$.x[*]', field: y, set: 1}]}", "iterates over it"),
        ("- {name: a, each: '" + "x[*]." * 25 + "y[*]'}", "nested too deeply"),
        ("- " + "{name: a, all: [" * 14 + "{name: a}" + "]}" * 14, "at most 12 deep"),
        ("- {name: a, use: nothing}", "no template nothing"),
        ("- {name: a, table: {hit: first}}", "either rows"),
        ("- {name: a, table: {rows: [{if: {n: '[5..1]'}}]}}", "holds nothing"),
        ("- {name: a, table: {rows: [{if: {n: 1..5}}]}}", "write a range as"),
        ("- {name: a, table: {rows: [{if: {n: <none>}}]}}", "goes in a list"),
        ("- {name: a, table: {rows: [{then: {x: 1, x.y: 2}}]}}", "twice"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_rule_is_rejected_with_a_hint(rules, words):
    assert words in load_errors(rules)


@pytest.mark.parametrize(
    ("head", "words"),
    [
        ("format: 2", "a later release"),
        ("types: {a: strng}", "did you mean string?"),
        ("types: {a: decimal}", "needs its scale"),
        ("types: {a: {type: date, unit: ms}}", "the unit of a date is days"),
        ("lookups: {a: {key: x}}", "one of values, file and topic"),
        ("lookups: {a: {file: absent.csv, key: x}}", "absent.csv"),
        ("include: [absent.yaml]", "absent.yaml"),
        ("sensitive: ['a[1]']", "only names"),
    ],
)
def test_a_bad_declaration_is_rejected_with_a_hint(head, words):
    assert words in load_errors("- {name: a}", head + "\n")


def test_a_rule_set_needs_a_name_and_stages():
    with pytest.raises(SetupError, match=r"(?s)stages is missing.*add `ruleset: rules`"):
        from_text("description: nothing")


class TestLookupFiles:
    RULE = "- {name: a, field: found, set: \"lookup('rates', code)\"}"

    @pytest.mark.parametrize(
        ("name", "content", "options", "found"),
        [
            ("r.csv", "code,rate\n7,1.50\n", "key: code", {"code": "7", "rate": "1.50"}),
            ("r.csv", "code,rate\n007,1.50\n", "key: code, value: rate, types: {code: int}", "1.50"),
            ("r.csv", "\ufeffCode ;Rate\r\n7;1,5\r\n", "key: code, value: rate, types: {rate: double}", Decimal("1.5")),
            ("r.json", '{"7": 1.10}', "", Decimal("1.10")),
            ("r.json", '[{"code": 7.0, "rate": 2}]', "key: code, value: rate", 2),
        ],
    )
    def test_gives_the_value_or_row(self, tmp_path, name, content, options, found):
        (tmp_path / name).write_text(content, encoding="utf-8")
        ruleset = ruleset_of(self.RULE, f"lookups: {{rates: {{file: {name}, {options}}}}}\n", tmp_path)
        assert repr(run(ruleset, {"code": 7})[0]["found"]) == repr(found)
        assert ruleset.files == (tmp_path / "rules.yaml", tmp_path / name)

    @pytest.mark.parametrize(
        ("name", "content", "options", "words"),
        [
            ("r.csv", "code,rate\n7,1\n7,2\n", "key: code", "r.csv:3: an earlier row has the key 7"),
            ("r.csv", "code,rate\n7,1\n", "key: cod", "did you mean code?"),
            ("r.csv", "code,rate\n7,1\n", "", "`key: code`"),
            ("r.csv", "code,rate\n7,x\n", "key: code, types: {rate: int}", "r.csv:2: column rate"),
            ("r.json", '{"a": 1, "a": 2}', "", "repeated"),
            ("r.json", '{"a": NaN}', "", "NaN is not JSON"),
            ("r.json", '{"a":\n}', "", "r.json:2:1"),
        ],
    )
    def test_is_rejected_with_the_place(self, tmp_path, name, content, options, words):
        (tmp_path / name).write_text(content, encoding="utf-8")
        assert words in load_errors(self.RULE, f"lookups: {{rates: {{file: {name}, {options}}}}}\n", folder=tmp_path)


class TestVersion:
    def test_ignores_comments_and_layout(self):
        one = ruleset_of("- {name: a, test: n>0 and s=='x', severity: FAIL}")
        other = ruleset_of('# why\n- test: n > 0 and s == "x"  # also why\n  name: a\n')
        assert one.version == other.version

    def test_follows_what_the_rules_say(self):
        rules = ["test: n > 0", "test: n > 1", "test: n > 0, severity: WARN", "test: n > 0, on_null: fail"]
        rules += ["field: x, set: 1.0", "field: x, set: 1.00", "field: x, set: {value: '1.0'}"]
        assert len({ruleset_of(f"- {{name: a, {rule}}}").version for rule in rules}) == len(rules)

    def test_follows_a_lookup_file(self, tmp_path):
        def version(content):
            (tmp_path / "r.csv").write_text(content)
            return ruleset_of("- {name: a}", "lookups: {r: {file: r.csv, key: k}}\n", tmp_path).version

        assert version("k,v\n1,a\n2,b\n") == version("k;v\n2;b\n1;a") != version("k,v\n1,a\n2,c\n")

    def test_is_the_same_in_every_release(self):
        assert ruleset_of("- {name: a, field: n, test: n > 0, fix: 0}").version == "3b99d66b0dba"


def test_a_rule_set_knows_which_fields_it_uses():
    ruleset = ruleset_of("""
    - {name: a, field: net, set: "sum(i.qty * i.price for i in items)"}
    - {name: b, test: net > limit and limit >= least and _key != null}
    - {name: c, each: "tags[*]", test: "starts_with(_item, 'x') or changed(name)"}
    """)
    qty, price = ("items", EACH, "qty"), ("items", EACH, "price")
    assert ruleset.arrays == {("items",), ("tags",)}
    assert ruleset.reads == {qty, price, ("net",), ("limit",), ("least",), ("tags", EACH), ("tags", EACH, "name")}
    assert ruleset.inputs == (ruleset.reads | ruleset.arrays) - {("net",)}
    assert ruleset.uses == {"_key", "_op", "_before"}
    assert [ruleset.expected_kinds[path] for path in (qty, ("limit",), ("least",))] == [{Kind.NUMBER}] * 3


def test_an_included_files_own_files_are_relative_to_it(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/common.yaml").write_text("include: [common.yaml]\nlookups: {l: {file: l.json}}\n")
    (tmp_path / "lib/l.json").write_text('{"1": "one"}')
    rules, head = "- {name: a, field: x, set: \"lookup('l', 1)\"}", "include: [lib/common.yaml]\n"
    assert run(ruleset_of(rules, head, tmp_path), {})[0] == {"x": "one"}
    with pytest.raises(SetupError, match="declared twice"):
        ruleset_of(rules, head + "lookups: {l: {values: {}}}\n", tmp_path)


def test_is_integer_makes_a_csv_column_a_number():
    assert ruleset_of("- {name: r, test: is_integer(n)}").expected_kinds == {("n",): {Kind.NUMBER}}

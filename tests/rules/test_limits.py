"""The limits on a value's size, on the work for one record, and on what a rule set expands to."""

import json
from datetime import date

import pytest

from rulestream.codecs.options import RecordOptions
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.functions import FUNCTIONS
from rulestream.expr.parser import parse
from rulestream.expr.values import EvaluationError
from rulestream.rules.program import Program
from tests.rules.support import results, ruleset_of, ruleset_text, run
from tests.support.engine import OneAtATime
from tests.support.memory import capped_python, capped_rulestream

ON_BOTH_EVALUATORS = """
    import json, sys
    from tests.rules.support import ruleset_of, run

    record = {"s": "{name}" * 40_000, "name": "n" * 200_000, "xs": ["x"] * 20_000, "o": {"text": "t" * 200_000}}
    for rules in json.load(sys.stdin):
        errors = [entry["error"] for entry in run(ruleset_of(rules), record)[1] if "error" in entry]
        print(errors[0] if errors else "no error")
"""


def one_rule(**keys):
    return f"- {json.dumps({'name': 'r', **keys})}"


def repeated(field, expression, times):
    return "\n".join(one_rule(name=f"r{n}", field=field, set=expression) for n in range(times))


def test_a_value_that_would_be_too_large_is_a_rules_error():
    constant = "'aaaaaaaaaa'"
    for _ in range(10):
        constant = f"replace({constant}, 'a', 'aaaaaaaaaa')"
    expressions = [
        "replace(s, '{name}', name)",
        "regex_replace(s, 'name', name)",
        r"regex_replace(s, '.+', replace(substr(name, 0, 50000), 'n', r'\0'))",
        "join(xs, name)",
        "pad_left(s, 1e10, ' ')",
        "[name + x for x in xs]",
        "[name for x in xs]",
        "[o for x in xs]",
        "split(replace(s, 'name', substr(name, 0, 500)), 'n')",
        "parse_json('[' + replace(replace(s, '{name}', substr(name, 0, 250)), 'n', '[],') + '0]')",
        constant,
    ]
    cases = [one_rule(field="out", set=expression) for expression in expressions]
    cases += [repeated("s", "s + s", 20), repeated("s", "text([s, s])", 20)]
    cases += [
        repeated("o", "[o, o]", 20),
        one_rule(name="l", field="o", set="[name]") + "\n" + repeated("o", "o + o", 20),
    ]
    cases += [one_rule(test=False, message="{name}" * 200)]
    errors = capped_python(ON_BOTH_EVALUATORS, stdin=json.dumps(cases)).stdout.splitlines()
    assert errors == ["the value would be too large: over 33,554,432 characters or 2,097,152 members"] * len(cases)


def test_a_list_cannot_have_too_many_members():
    ruleset = ruleset_of(one_rule(test="len([not a for a in xs for b in xs]) > 0"))
    _, [error] = Program(ruleset).run({"xs": [True] * 1500})
    assert "too large" in error


def test_large_ordinary_records_are_within_the_limits():
    rules = """
        - {name: page, field: page, set: "replace(page, '{name}', name) + '.'"}
        - {name: spaces, field: short, set: "regex_replace(substr(page, 0, 200000), ' +', '_')"}
        - {name: unique, test: "is_unique([item.id for item in items])"}
        - {name: total, test: "sum(item.id * 2 for item in items) > 0"}
        - name: item
          each: items[*]
          test: _root.items[_index - 1].id != id and len(_root.page) > 0 and any(x.id >= 0 for x in _root.items)
    """
    record = {"page": "Dear {name}, " * 600_000, "name": "Jo", "items": [{"id": n} for n in range(20_000)]}
    outcome, details = Program(ruleset_of(rules)).run(record)
    assert {entry.status for entry in outcome.entries} == {"PASS"}, details


@pytest.mark.parametrize("interpreted", [False, True])
@pytest.mark.parametrize(
    "rule",
    [
        {"test": "all(a + b >= 0 for a in ns for b in ns)"},
        {"test": "len([1 for a in ns if all(b >= 0 for b in ns)]) > 0"},
        {"test": "all(a >= 0 for a in few for b in few for c in few for d in few for e in few)"},
        {"test": "all(n in ns for n in ns)"},
        {"each": "ns[*]", "test": "sum(_root.ns) > 0"},
        {"each": "ns[*]", "test": "is_unique(_root.ns)"},
        {"each": "ns[*]", "test": "_root.ns == _root.ns"},
        {"each": "ns[*]", "test": "not is_phone(text(_item))"},
        {"each": "ns[*]", "test": "business_days(date('2000-01-01'), date('2020-01-01') + days(_item), 'DE') > 0"},
        {"test": "is_luhn(digits + digits)"},
        {"test": "len(sorted(split(s, 'a'))) > 0"},
        {"each": "ns[*]", "test": "matches(_root.s, 'a*')"},
        {"each": "ns[*]", "test": "upper(coalesce(_root.s, '')) != ''"},
        {"each": "ns[*]", "test": "number(_root.digits) > 0"},
        {"each": "ns[*]", "test": False, "message": "{_root.s}"},
        {"each": "ns[*]", "set": "_root.s"},
        {"each": "ns[*]", "all": [{"name": "inner", "each": "$.ns[*]", "test": True}]},
        {"each": "ns[*]", "all": [{"name": "inner", "each": "$.one[*]", "test": "sha256(_item) != ''"}]},
    ],
    ids=str,
)
def test_a_record_that_takes_too_much_work_is_rejected_and_the_next_is_not(rule, interpreted):
    processor = OneAtATime(
        ruleset_of(one_rule(**rule)), RecordOptions(limits={"work": 100_000}), interpreted=interpreted
    )
    record = {
        "ns": [*range(500)],
        "few": [*range(12)],
        "s": "a" * 20_000,
        "one": ["a" * 20_000],
        "digits": "1" * 20_000,
    }
    with pytest.raises(BadRecordError, match=r"too many steps.*\(limits\.work\)"):
        processor.process(json.dumps(record).encode())
    assert processor.process(json.dumps({name: value[:3] for name, value in record.items()}).encode())[0]


@pytest.mark.parametrize(
    "rule",
    [{"each": "ns[*]", "field": "copy", "set": "_root.s"}, {"each": "ns[*]", "test": False, "message": "{_root.s}"}],
    ids=["writes", "messages"],
)
def test_many_large_values_are_rejected_by_the_default_limit(rule, tmp_path):
    (tmp_path / "rules.yaml").write_text(ruleset_text(one_rule(**rule)))
    records = [{"ns": [{}] * 50_000, "s": "s" * 200_000}, {"ns": [], "id": "next"}]
    done = capped_rulestream("validate", tmp_path / "rules.yaml", stdin="\n".join(map(json.dumps, records)))
    assert "<stdin>:1: unreadable: the rules take too many steps" in done.stderr
    assert json.loads(done.stdout)["id"] == "next"


def test_searches_that_each_read_the_whole_text_count_as_work():
    record, options = json.dumps({"s": "a" * 100_000}).encode(), RecordOptions(limits={"work": 6_000_000})
    linear, quadratic = (one_rule(field="s", set=f"regex_replace(s, '{pattern}', 'x')") for pattern in ("a", "a*b|a"))
    assert OneAtATime(ruleset_of(linear), options).process(record)[0]
    with pytest.raises(BadRecordError, match="too many steps"):
        OneAtATime(ruleset_of(quadratic), options).process(record)


def test_is_unique_copes_with_numbers_of_one_hash():
    code = """
        import sys
        from tests.rules.support import results
        print(*results("- {name: u, test: is_unique(ns)}", {"ns": [n * sys.hash_info.modulus for n in range(200_000)]}))
    """
    assert capped_python(code, seconds=60).stdout == "u $ PASS\n"


@pytest.mark.parametrize("members", ["0, -0.0", "100, 1e2", "[1.50], [1.5]", f"1{'0' * 500}, 1e500"])
def test_is_unique_compares_numbers_by_value(members):
    assert results(one_rule(test="is_unique(parse_json(s))"), {"s": f"[{members}]"}) == ["r $ FAIL"]


def evaluate(expression, **row):
    return parse(expression).evaluate(row)


def test_an_expression_outside_a_rule_set_has_a_limit_of_its_own():
    with pytest.raises(EvaluationError, match="over 5,000,000 steps"):
        evaluate("all(len(upper(s)) > n for n in ns)", ns=[0] * 1000, s="a" * 1_000_000)
    assert evaluate("all(n == 0 for n in ns)", ns=[0] * 1000)


def test_a_result_out_of_range_is_an_evaluation_error():
    with pytest.raises(EvaluationError, match="out of range"):
        evaluate("last + days(30)", last=date.max)


@pytest.mark.parametrize("error", [MemoryError, RecursionError, KeyError])
def test_any_exception_in_a_function_is_an_error_without_its_text(error, monkeypatch):
    def broken(*_):
        raise error("secret")

    monkeypatch.setitem(vars(FUNCTIONS["sha256"]), "body", broken)
    with pytest.raises(EvaluationError) as raised:
        evaluate("sha256(s)", s="a")
    _, [entry] = run(ruleset_of(one_rule(test="sha256(s) == ''")), {"s": "a"})
    assert entry["error"] == str(raised.value)
    assert "secret" not in entry["error"]


def templates(first, following, count):
    """Each template uses the one before it, which `following` calls EARLIER."""
    later = [f"  t{n}: {following.replace('EARLIER', f't{n - 1}')}\n" for n in range(1, count + 1)]
    return f"templates:\n  t0: {first}\n{''.join(later)}"


NINE_USES = ", ".join(f"{{name: m{n}, use: EARLIER}}" for n in range(9))
WITH_X = "{params: [x], rule: {test: 'a in ${x}'}}"


@pytest.mark.parametrize(
    ("head", "use", "words"),
    [
        (templates("{rule: {test: true}}", f"{{rule: {{all: [{NINE_USES}]}}}}", 9), "t9", "over 10,000 repeated rules"),
        (
            templates(WITH_X, "{params: [x], rule: {use: EARLIER, with: {x: '${x}${x}'}}}", 50),
            "t50, with: {x: b}",
            "over 4,000,000 characters",
        ),
        (
            templates(WITH_X, "{params: [x], rule: {use: EARLIER, with: {x: ['${x}', '${x}']}}}", 50),
            "t50, with: {x: b}",
            "over 1,000,000 values",
        ),
        (
            f"lookups: {{l: {{values: {{a: &a {'a' * 100_000}, b: &b [{'*a, ' * 300}], c: [{'*b, ' * 300}]}}}}}}\n",
            "none",
            "aliases repeat over 4,000,000 characters",
        ),
    ],
    ids=["rules", "text", "list", "aliases"],
)
def test_a_short_file_that_expands_without_end_is_rejected(head, use, words, tmp_path):
    (tmp_path / "rules.yaml").write_text(ruleset_text(f"- {{name: r, use: {use}}}", head))
    done = capped_rulestream("validate", tmp_path / "rules.yaml", stdin="", seconds=60)
    assert (done.returncode, done.stderr.count(words)) == (2, 1)


def test_an_endless_chain_of_includes_is_rejected(tmp_path):
    for n in range(600):
        (tmp_path / f"{n}.yaml").write_text(f"include: [{n + 1}.yaml]\n")
    with pytest.raises(SetupError, match="includes go at most 100 deep"):
        ruleset_of("- {name: r}", "include: [0.yaml]\n", tmp_path)

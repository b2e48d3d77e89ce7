import textwrap
from xml.etree import ElementTree

import pytest

from tests.tools.support import call, ruleset_text

RULES = """
    - {name: case, field: status, set: upper(status)}
    - name: qty
      each: items[*]
      field: qty
      until_fail:
        - {name: positive, test: qty > 0, message: "{qty} is too few"}
        - {name: small, test: qty < 10, severity: WARN}
    - name: size
      when: n != null
      table: {rows: [{if: {n: "< 5"}, then: {size: S}}, {if: {n: ">= 5"}, then: {size: L}}]}
"""


@pytest.fixture
def run(write):
    def run_test(body, *options, rules=RULES, head=""):
        write("r.yaml", ruleset_text(rules, head))
        write("r.test.yaml", body if "tests:" in body else f"tests:\n  - {{name: it, {body}}}")
        return call("test", *options)

    return run_test


@pytest.mark.parametrize(
    "body",
    [
        "record: {status: a}, status: PASS, fields: {status: A, missing: null}",
        "record: {items: [{qty: 1}, {qty: 20}]}, results: {qty: WARN, qty/small: [PASS, WARN]}",
        "record: {items: [{qty: 1}, {qty: 0}]}, results: {qty/positive: {path: '$.items[0].qty', status: PASS}}",
        "record: {items: [{qty: 1.0}]}, fields: {'items[0].qty': 1, items: [{qty: 1}]}",
        "record: {items: [{qty: x}]}, results: {qty/positive: {error: cannot put}}",
        "record: {n: 5}, results: {size: {row: 2}}",
    ],
)
def test_a_true_expectation_passes(run, body):
    status, output = run(body)
    assert status == 0, output


def test_a_test_can_expect_a_value_that_cannot_be_protected(run):
    head, expected = "protect: {card: {last: 4}}", "results: {protect: {error: needs text}}"
    assert run(f"record: {{card: 5}}, {expected}", head=head)[0] == 0
    assert "protect: expected an entry, got none" in run(f"record: {{card: a}}, {expected}", head=head)[1]


def test_a_test_gives_its_record_an_origin(run):
    rules = "- {name: from, field: at, set: '[origin().topic, origin().offset, origin().table]'}"
    body = "record: {}, topic: t, origin: {offset: 7, table: orders}, fields: {at: [t, 7, orders]}"
    assert run(body, rules=rules)[0] == 0


@pytest.mark.parametrize(
    ("body", "difference"),
    [
        ("record: {status: a}, fields: {status: a}", 'status: expected "a", got "A"'),
        ("record: {n: 1}, fields: {n: '1'}", 'n: expected "1", got 1'),
        ("record: {n: 1}, fields: {n: true}", "n: expected true, got 1"),
        ("record: {n: 1}, fields: {sise: S}", 'sise: expected "S", got no such field; did you mean size?'),
        ("record: {items: [{qty: 1, x: 2}]}, fields: {items: [{qty: 1}]}", "items[0].x: expected null, got 2"),
        ("record: {items: [{qty: 0}]}, status: PASS", 'from qty/positive: FAIL at $.items[0].qty with message "0 is'),
        ("record: {}, results: {qty/small: PASS}", "qty/small: expected PASS, got SKIP at $.items[*].qty"),
        ("record: {items: [{qty: 1}]}, results: {qty/small: [PASS, PASS]}", "expected 2 entries, got 1"),
        ("record: {n: 5}, results: {size: {row: 1}}", "size: expected with row 1, got PASS at $ with row 2"),
        ("record: {items: [{qty: x}]}, status: FAIL", "qty/positive: unexpected error at $.items[0].qty"),
    ],
)
def test_a_false_expectation_shows_the_difference(run, body, difference):
    status, output = run(body)
    assert (status, "r.test.yaml:2: FAILED it" in output, difference in output) == (1, True, True), output


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("record: {}", "expects nothing"),
        ("record: {}, results: {small: PASS}", "did you mean qty/small?"),
        ("record: {}, results: {case: OK}", "'PASS', 'WARN', 'FAIL' or 'SKIP'"),
        ("record: {}, results: {case: {}}", "expects nothing"),
        ("record: {}, stauts: PASS", "did you mean status?"),
        ("record: {}, fields: {'items[*].qty': 1}", "name one element"),
        ("record: {}, status: PASS, now: soon", "write a time like"),
        ("record: {}, status: PASS, op: insert, before: {}", "only an update"),
        ("tests: []", "at least 1"),
        ("lookups: {x: {}}\ntests: [{name: a, record: {}, status: PASS}]", "no topic fills a lookup x"),
        ("ruleset: other.yaml\ntests: [{name: a, record: {}, status: PASS}]", "there is no other.yaml"),
    ],
)
def test_a_faulty_file_is_refused_at_its_line(run, body, words):
    status, output = run(body)
    assert (status, output.startswith("r.test.yaml:"), words in output) == (2, True, True), output


def test_it_lists_what_was_never_seen(run):
    assert run("record: {n: 1, items: [{qty: 20}]}, status: WARN")[1].splitlines()[1:] == [
        "  never seen to pass: case, qty/small",
        "  never seen to fail: qty/positive",
        "  never matched: size row 2",
    ]


def test_a_test_gives_the_message_the_time_and_lookups(run):
    test = "_key.id == 1 and _headers.h == 'v' and _topic == 't' and _timestamp < now() and lookup('l', 7).ok"
    tests = textwrap.dedent("""
        now: 2020-01-01
        lookups: {l: {7: {ok: true}}}
        tests:
          - &a {name: a, record: {}, key: {id: 1}, headers: {h: v}, topic: t, timestamp: 2021-01-01, status: FAIL}
          - {<<: *a, name: b, now: 2022-01-01, status: PASS, results: {r: PASS}}
    """)
    status, output = run(tests, rules=f'- {{name: r, test: "{test}"}}', head="lookups: {l: {topic: l}}")
    assert status == 0, output


def test_a_lookup_of_many_rows_is_given_as_lists(run):
    rules = """- {name: r, test: "total == sum(lookup('l', id))"}"""
    head = "lookups: {l: {topic: l, key: id, value: n, many: true, wait: 1h}}"
    tests = "\ntests: [{name: a, record: {id: 7, total: 3}, status: PASS}]"
    assert run("lookups: {l: {7: [{n: 1}, {n: 2}]}}" + tests, rules=rules, head=head)[0] == 0
    status, output = run("lookups: {l: {7: {n: 3}}}" + tests, rules=rules, head=head)
    assert (status, output.startswith("r.test.yaml:1:18: the lookup l has `many`")) == (2, True), output


def test_junit_xml_has_each_test_and_its_difference(run):
    tests = 'tests:\n  - {name: "a <b> \\a", record: {}, status: FAIL}\n  - {name: c, record: {}, status: PASS}'
    assert run(tests, "r.yaml", "--junit", "out/report.xml")[0] == 1
    root = ElementTree.parse("out/report.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert [(case.get("name"), case.findtext("failure")) for case in root.iter("testcase")] == [
        ("a <b> \\x07", "status: expected FAIL, got PASS"),
        ("c", None),
    ]


def test_finding_no_tests_is_an_error(write):
    assert call("test")[0] == 2
    assert call("test", write("r.yaml", ruleset_text(RULES))) == (2, "r.yaml has no tests; write them in r.test.yaml")

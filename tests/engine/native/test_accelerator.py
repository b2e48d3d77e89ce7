"""Which engine is chosen, what the native one takes and declines, and how the two take turns."""

import json
import sys
from pathlib import Path
from types import ModuleType

import pytest
import typer

from benchmarks.formats import both_formats
from benchmarks.workload import orders
from benchmarks.workload.change_records import as_insert
from rulestream.cli.commands.validate import command as validate
from rulestream.codecs.messages import PlainMessage
from rulestream.codecs.options import Limits, RecordOptions
from rulestream.engine.engine import Engine
from rulestream.engine.native import accelerator
from rulestream.errors import SetupError
from rulestream.io.items import ReadOptions
from rulestream.plugins import using_plugins
from tests.engine.support import PLACEHOLDER, client_of, compact, encode, envelope, record, ruleset
from tests.rules.support import ruleset_of
from tests.support.engine import in_both_engines
from tests.support.registry import framed

RULES = "- {name: r, field: s, set: upper(s)}"


def messages(*documents):
    return [PlainMessage(each if isinstance(each, bytes | None) else compact(each)) for each in documents]


@pytest.fixture
def installed(monkeypatch):
    """Puts a module, or None for none, in place of the native engine."""

    def install(module):
        monkeypatch.setitem(sys.modules, "rulestream_native", module)
        accelerator._installed_module.cache_clear()

    yield install
    accelerator._installed_module.cache_clear()


def test_without_the_native_engine_auto_is_python_and_native_is_an_error(installed):
    installed(None)
    assert Engine(ruleset(RULES)).description == "the Python engine"
    with pytest.raises(SetupError, match=r"is not installed; run `pip install \./native`"):
        Engine(ruleset(RULES), RecordOptions(engine="native"))


@pytest.mark.parametrize(("version", "plan_format"), [("0.0.1", accelerator.PLAN_FORMAT), ("0.1.0", 0)])
def test_a_build_of_another_version_is_not_used(installed, caplog, version, plan_format):
    vars(module := ModuleType("rulestream_native")).update(__version__=version, PLAN_FORMAT=plan_format)
    installed(module)
    assert Engine(ruleset(RULES)).native is None
    assert "built for another version" in caplog.text


def test_the_installed_engine_is_used_unless_python_is_asked_for(native):
    assert Engine(ruleset(RULES)).description == "the native engine"
    assert Engine(ruleset(RULES), RecordOptions(engine="python")).native is None


def test_under_one_in_a_hundred_of_the_benchmarks_records_are_declined(native):
    rows = list(orders(1000, dirty=0.3))
    with both_formats() as (as_json, as_avro):
        writers = [(as_json, as_json.write), (as_avro, as_avro.write)]
        for form, write in [*writers, (as_json, lambda row: as_insert(row, with_schema=True))]:
            in_both_engines(engine := form.engine(engine="native"), messages(*map(write, rows)), "out")
            assert engine.native.taken > 990


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (b'{"s":"a","s":"b"}', "malformed"),
        ({"s": 1}, "rule_error"),
        ({"s": 10**50}, "rare_value"),
        ({"s": PLACEHOLDER}, "unavailable"),
        ({"s": "a", "_quality": {}}, "earlier_result"),
        (envelope(None, "d", {"s": "a"}), "no_row"),
        ({"ts_ms": 1}, "unsupported"),
        ({"s": "a" * 2**20}, "limit"),
        (dict.fromkeys(map(str, range(1001))), "limit"),
        ({"op": "a" * 300}, "rare_value"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_declined_record_is_counted_and_keeps_its_place(native, document, reason):
    in_both_engines(engine := Engine(ruleset(RULES)), messages({"s": "a"}, document, None, {"s": "b"}))
    assert (engine.native.taken, engine.native.declined) == (2, {reason: 1})


def test_few_records_are_offered_while_all_are_declined_and_all_again_afterwards(native):
    in_both_engines(engine := Engine(ruleset(RULES)), messages(*[{"s": 1}] * 3000, *[{"s": "a"}] * 1000))
    assert engine.native.declined["rule_error"] < 100
    assert engine.native.taken > 850


def test_a_record_over_the_work_limit_is_a_dead_letter_in_both(native):
    rules = ruleset('- {name: r, test: "all(x in xs for x in xs)"}')
    engine = Engine(rules, RecordOptions(limits=Limits(work=100_000)))
    short, long = in_both_engines(engine, messages({"xs": [1, 2]}, {"xs": list(range(400))}))
    assert (short.error, bool(long.error), engine.native.taken) == (None, True, 1)


def test_a_schema_id_in_a_header_outranks_what_the_value_starts_with(native, registry):
    prefixed = registry.register("a-value", record({"s": "string"}))
    in_header = registry.register("b-value", record({"id": {"type": "fixed", "name": "Id", "size": 5}, "s": "string"}))
    value = framed(prefixed, encode(record({"s": "string"}), {"s": "a"}))
    batch = [PlainMessage(value), PlainMessage(value, header_pairs=[("__value_schema_id", framed(in_header, b""))])]
    first, second = in_both_engines(Engine(ruleset(RULES), registry=client_of(registry)), batch)
    assert first.value != second.value


def test_each_table_gets_its_own_rule_set(native):
    engine = Engine({name: ruleset(RULES, name=name) for name in ("a", "b")})
    done = in_both_engines(engine, messages(*(envelope({"s": "x"}, table=name) for name in "abcabc")))
    assert ([each.labels.ruleset for each in done], engine.native.taken) == (["a", "b", None] * 2, 4)


def test_a_table_name_that_is_no_text_is_left_to_python(native):
    rows = [{"__op": "c", "__table": name, "__source_table": "a"} for name in (1, 0)]
    done = in_both_engines(Engine({"a": ruleset(RULES, name="a")}), messages(*rows))
    assert [each.labels.ruleset for each in done] == [None, "a"]


def test_headers_that_are_read_again_and_again_count_as_work(native):
    engine = Engine(ruleset("""- {name: r, each: "xs[*]", test: "_headers.a == 'a'"}"""))
    message = PlainMessage(compact({"xs": [0] * 100}), header_pairs=[("a", b"a"), ("b", b"b" * 200_000)])
    in_both_engines(engine, [message])
    assert engine.native.declined == {"limit": 1}


def test_bad_text_in_a_row_within_a_row_is_a_dead_letter_in_both(native, registry):
    schema_id = registry.register("in-value", record({"name": "string", "next": ["null", "Order"]}))
    engine = Engine(ruleset("""- {name: r, when: "false", test: "next.name == 'a'"}"""), registry=client_of(registry))
    good, bad = in_both_engines(engine, messages(*(framed(schema_id, b"\0\2\2%c\0" % byte) for byte in (97, 255))))
    assert (bool(good.error), bool(bad.error), engine.native.taken) == (False, True, 1)


def test_a_plugin_gets_the_same_type_of_number_from_both(native, tmp_path):
    source = "import rulestream\n@rulestream.function\ndef shown(x) -> str:\n    return repr(x)\n"
    (file := tmp_path / "plugin.py").write_text(source)
    with using_plugins([file]):
        engine = Engine(ruleset('- {name: r, field: s, set: "shown(round(n)) + shown([n, round(n)])"}'))
    [processed] = in_both_engines(engine, messages({"n": 10.2}))
    assert (json.loads(processed.value)["s"], engine.native.taken) == ("10[Decimal('10.2'), 10]", 1)


def test_a_long_table_and_a_lookup_from_a_topic_are_called_back(native):
    rows = [{"if": {"n": number}, "then": {"t": f"row {number}"}} for number in range(200)]
    rules = [{"name": "t", "table": {"rows": rows}}, {"name": "l", "field": "l", "set": "lookup('live', n)"}]
    loaded = ruleset_of("".join(f"- {json.dumps(each)}\n" for each in rules), "lookups: {live: {topic: t}}\n")
    engine = Engine(loaded)
    in_both_engines(engine, messages({"n": 150}, {"n": 500}))
    loaded.lookups["live"].put(150, "since added")
    [processed] = in_both_engines(engine, messages({"n": 150}))
    assert (processed.value.startswith(b'{"n":150,"t":"row 150","l":"since added"'), engine.native.taken) == (True, 3)


@pytest.fixture
def with_plugin(native, tmp_path):
    """An engine whose plug-in is slow for 1 and -1, fails for -1, and is interrupted for 2."""
    (file := tmp_path / "plugin.py").write_text(
        "import time, rulestream\n"
        "@rulestream.function\n"
        "def add(n: int) -> int:\n"
        "    time.sleep(0.3 * (abs(n) == 1))\n"
        "    if n == -1: raise ValueError\n"
        "    if n == 2: raise KeyboardInterrupt\n"
        "    return n + 10\n"
    )
    with using_plugins([file]):
        return Engine(ruleset("- {name: r, field: m, set: add(n)}"))


@pytest.mark.parametrize("slow", [1, -1], ids=["taken", "declined"])
def test_past_its_deadline_a_batch_ends_with_the_slow_record(with_plugin, slow):
    """The pipeline blames the last record for a batch that took too long."""
    in_both_engines(with_plugin, messages({"n": 0}))
    done = list(with_plugin.process(messages({"n": 0}, {"n": slow}, {"n": 0}), deadline=0))
    assert [json.loads(each.value)["n"] for each in done] == [0, slow]


def test_an_interrupt_within_a_plugin_is_not_swallowed(with_plugin):
    with pytest.raises(KeyboardInterrupt):
        list(with_plugin.process(messages({"n": 0}, {"n": 2})))
    assert not with_plugin.native.declined


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv"])
def test_validate_says_the_same_with_either_engine(native, tmp_path, name, monkeypatch, capfd):
    """One field that rules read turns up only late in the file, and another never."""
    monkeypatch.chdir(tmp_path)
    rules = [{"name": field, "field": field, "test": f"len({field}) < 3"} for field in ("s", "late", "never")]
    Path("rules.yaml").write_text(json.dumps({"ruleset": "a", "stages": [{"rules": rules}]}))
    rows = [{"s": "a" * (n % 5 + 1)} | ({"late": "x"} if n == 700 else {}) for n in range(900)]
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("rows.csv").write_text("s,late\n" + "".join(f"{row['s']},{row.get('late', '')}\n" for row in rows))
    engines, make = [], accelerator.Accelerator.chosen
    monkeypatch.setattr(accelerator.Accelerator, "chosen", lambda *given: engines.append(make(*given)) or engines[-1])

    printed = []
    for engine in ("native", "python"):
        with pytest.raises(typer.Exit):
            validate.__wrapped__(Path("rules.yaml"), [Path(name)], engine=engine, how=ReadOptions())
        printed.append(capfd.readouterr())
    assert printed[0] == printed[1]
    assert ("read never, and no" in printed[0].err, "read late, and no" in printed[0].err) == (True, False)
    assert engines[0].taken > 700

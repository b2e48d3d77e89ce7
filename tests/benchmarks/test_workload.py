"""The benchmark's workload is what docs/performance.md says it is, and every contender does the same work."""

import json
from collections import Counter
from pathlib import Path
from statistics import mean

import pytest

import benchmarks
from benchmarks import plain_python, zen_peer
from benchmarks.formats import Json, all_formats, both_formats
from benchmarks.kafka.contenders import Job
from benchmarks.quix.codecs import codec_for
from benchmarks.quix.rules import Rules
from benchmarks.workload import RULESET, SCHEMA, as_json, orders, variants
from benchmarks.workload.change_records import as_insert
from rulestream.codecs.messages import PlainMessage
from rulestream.codecs.registry import Registry, RegistrySettings
from rulestream.engine.reader import RecordReader
from rulestream.rules.loader import load_ruleset


def annotated(rows, form=None, ruleset=RULESET):
    form = form or Json()
    return [
        form.read(each.value) for each in form.engine(ruleset).process(map(PlainMessage, map(form.write, rows)), "out")
    ]


def results_of(output):
    return output["_quality"]["results"]


def test_the_rules_are_twenty_in_four_stages():
    ruleset = load_ruleset(RULESET)
    assert len(ruleset.stages) == 4
    assert sum(rule.has_entry for rule in ruleset.rules) == variants.RULES == 20


def test_orders_are_seeded_and_all_different():
    values = list(map(as_json, orders(500)))
    assert values == list(map(as_json, orders(500)))
    assert len(set(values)) == 500


def test_an_order_has_one_to_five_items_and_thirty_results_on_average():
    outputs = annotated(orders(2000))
    assert {len(output["items"]) for output in outputs} == {1, 2, 3, 4, 5}
    assert all(len(results_of(output)) == 15 + 5 * len(output["items"]) for output in outputs)
    assert mean(len(results_of(output)) for output in outputs) == pytest.approx(30, abs=0.5)


def test_a_tenth_are_dirty_and_every_rule_meets_dirt():
    def troubles(output):
        counted = [entry for entry in results_of(output) if entry.get("counted", True)]
        return {entry["rule"] for entry in counted if entry["status"] != "PASS" or "was" in entry}

    found = list(map(troubles, annotated(orders(4000))))
    assert mean(map(bool, found)) == pytest.approx(0.1, abs=0.015)
    assert len(set().union(*found)) == variants.RULES - 4  # all but `priority` and its alternatives


def test_no_alternative_is_idle():
    assert Counter(output["priority"] for output in annotated(orders(2000))).keys() == {"HIGH", "MEDIUM", "LOW"}


def test_very_dirty_orders_seldom_share_an_outcome():
    messages = [PlainMessage(as_json(row)) for row in orders(1000, dirty=1, faults=(5, 9))]
    outcomes = {each.outcome for each in Json().engine().process(messages)}
    assert len(outcomes) > 980


def test_the_plain_way_gives_what_rulestream_gives():
    rows = list(orders(100, dirty=0.7))
    with both_formats() as formats:
        for form in formats:
            plain = plain_python.annotator(form.output_schema, form.output_schema_id)
            assert [form.read(plain(form.write(row))[0]) for row in rows] == annotated(rows, form)


def test_the_quix_peer_gives_what_rulestream_gives(tmp_path):
    rows = [*orders(200, dirty=0.5), *orders(200, items=(1, 12), dirty=1, faults=(3, 12), seed=2)]
    with both_formats() as formats:
        for form in formats:
            job = Job("peer", "", form, "in", "out", tmp_path)
            codec = codec_for(job.for_peers() | {"input.schema": SCHEMA})
            rules = Rules(codec.encode_entry)
            outputs = [codec.write(order, *rules.run(order)) for order in map(codec.read, map(form.write, rows))]
            assert list(map(form.read, outputs)) == annotated(rows, form)


def test_protobuf_gets_the_results_that_avro_gets():
    rows = list(orders(200, dirty=0.5))
    with all_formats() as (avro, protobuf, _):
        reader = RecordReader(None, Registry(RegistrySettings(url=avro.registry_url)))
        ours, theirs = (
            [
                reader.read(PlainMessage(each.value))
                for each in form.engine().process(map(PlainMessage, map(form.write, rows)), "out")
            ]
            for form in (protobuf, avro)
        )
    assert [(each.row, each.result) for each in ours] == [(each.row, each.result) for each in theirs]


def test_zen_reaches_the_same_verdicts_and_values():
    rows, evaluate = list(orders(300, dirty=0.7)), zen_peer.evaluator()
    for row, output in zip(rows, annotated(rows), strict=True):
        ours = {(entry["rule"], entry["path"].partition("]")[0]): entry["status"] for entry in results_of(output)}
        theirs = evaluate(as_json(row))
        for number, item in enumerate(theirs.pop("items")):
            line_total = output["items"][number].get("line_total")
            assert item.pop("line_total") == (None if line_total is None else float(line_total))
            assert item == {rule: ours[rule, f"$.items[{number}"] for rule in item}
        verdicts = {rule: status for (rule, _), status in ours.items()}
        assert theirs == {name: (verdicts | output["customer"] | output).get(name) for name in theirs}


def test_kafka_streams_holds_the_same_rules():
    file = Path(benchmarks.__file__).parent / "kafka-streams/src/main/resources/rules.json"
    groups = [
        [rule, *rule.get("untilFail", rule.get("untilPass", []))] for rule in json.loads(file.read_text())["rules"]
    ]
    assert [rule["name"] for group in groups for rule in group] == [rule.name for rule in load_ruleset(RULESET).rules]


def test_repeated_rules_give_as_many_times_the_results(tmp_path):
    [output] = annotated(orders(1, items=(3, 3), dirty=0), ruleset=variants.repeated(tmp_path, 3))
    assert Counter(entry["status"] for entry in results_of(output) if "counted" not in entry) == {"PASS": 3 * 27}
    assert {"priority", "priority_2", "priority_3"} <= output.keys()


@pytest.mark.parametrize("with_schema", [False, True])
def test_change_records_get_the_same_results(tmp_path, with_schema):
    rows = list(orders(200, dirty=0.7))
    engine = Json().engine(RULESET if with_schema else variants.with_base64_decimals(tmp_path))
    messages = [PlainMessage(as_insert(row, with_schema=with_schema)) for row in rows]
    outputs = [json.loads(each.value) for each in engine.process(messages)]
    afters = [output.get("payload", output)["after"] for output in outputs]
    assert list(map(results_of, afters)) == list(map(results_of, annotated(rows)))

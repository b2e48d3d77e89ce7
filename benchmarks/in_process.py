"""The parts that need no broker: processor time for a record, with the contenders taking turns."""

import json
import tempfile
from pathlib import Path
from statistics import median

from benchmarks import plain_python
from benchmarks.formats import HAS_NATIVE, Json, all_formats, both_formats
from benchmarks.report import spread, table
from benchmarks.timing import engine_job, function_job, microseconds
from benchmarks.workload import RULESET, as_json, orders, variants
from benchmarks.workload.change_records import as_insert
from rulestream.rules.loader import load_ruleset
from rulestream.rules.program import Program

_RECORDS = 6000
_SLOW_RECORDS = 300


def bytes_to_bytes():
    """An order with three items and 30 results, compiled and interpreted."""
    with both_formats() as both:
        for form in both:
            values = list(map(form.write, orders(_RECORDS, items=(3, 3))))
            plain = plain_python.annotator(form.output_schema, form.output_schema_id)
            jobs = {
                "Compiled": engine_job(form.engine(), values),
                "Interpreted": engine_job(form.engine(interpreted=True), values[:_SLOW_RECORDS]),
                "The plain Python way": function_job(plain, values[:_SLOW_RECORDS]),
            }
            _compare(f"Bytes to bytes, three items, {form.title}", jobs)


def engines():
    """The native engine beside the Python one, with the share of the records that it takes."""
    if not HAS_NATIVE:
        print("\nThe native engine is not installed, so it is not measured.")
        return
    usual, dirty = list(orders(_RECORDS)), list(orders(_RECORDS, dirty=1, faults=(5, 9)))
    rows = []
    with both_formats() as (plain, avro), tempfile.TemporaryDirectory() as folder:
        cases = {
            "JSON": (plain, RULESET, map(as_json, usual)),
            "Avro": (avro, RULESET, map(avro.write, usual)),
            "Debezium JSON with schemas": (plain, RULESET, (as_insert(row, with_schema=True) for row in usual)),
            "JSON, 5 to 9 defects in each": (plain, RULESET, map(as_json, dirty)),
            "JSON, three functions called back": (
                plain,
                variants.with_callbacks(Path(folder)),
                map(as_json, usual),
            ),
            "JSON, with an error in each": (plain, variants.with_an_error(Path(folder)), map(as_json, usual)),
        }
        for title, (form, ruleset, written) in cases.items():
            values, both = list(written), {name: form.engine(ruleset, name) for name in ("python", "native")}
            costs = microseconds({name: engine_job(engine, values) for name, engine in both.items()})
            ratio = median(python / native for python, native in zip(*costs.values(), strict=True))
            taken, declined = both["native"].native.taken, both["native"].native.declined.total()
            share = f"{declined / (taken + declined):.2%}"
            rows.append([title, *(spread(each, ",.1f") for each in costs.values()), f"{ratio:.2f}", share])
    table("Both engines, bytes to bytes", ["", "Python, µs", "Native, µs", "Python to native", "Declined"], rows)


def formats():
    """The same orders in each format."""
    rows = list(orders(_RECORDS))
    with all_formats() as every:
        jobs = {form.title: engine_job(form.engine(), list(map(form.write, rows))) for form in every}
        _compare("Formats, bytes to bytes", jobs)


def rules_alone():
    """The rules on decoded orders, beside ZEN."""
    from benchmarks import zen_peer

    rows = list(orders(_RECORDS))
    with tempfile.TemporaryDirectory() as folder:
        rulesets = {True: load_ruleset(RULESET), False: load_ruleset(variants.without_patterns(Path(folder)))}
    # ZEN compiles a pattern each time that it is used, which hides all else.
    for patterns, ruleset in rulesets.items():
        evaluate = zen_peer.evaluator(patterns=patterns)
        documents = list(map(as_json, rows[: _SLOW_RECORDS if patterns else None]))
        jobs = {
            "rulestream": function_job(Program(ruleset).run, rows),
            "ZEN, given dicts": function_job(evaluate, list(map(json.loads, documents))),
            "ZEN, given JSON": function_job(evaluate, documents),
        }
        _compare("Rules alone" if patterns else "Rules alone, without the three patterns", jobs)


def scaling():
    """From 20 to 500 rules, and from 3 to 3,000 items."""
    by_rules = [(times, 3) for times in (1, 5, 25)]
    by_items = [(1, items) for items in (30, 300, 3000)]
    rows = {size: [variants.RULES * size[0], f"{size[1]:,}", f"{_results(*size):,}"] for size in by_rules + by_items}
    with both_formats() as both, tempfile.TemporaryDirectory() as folder:
        for form in both:
            jobs = {size: _sized_job(form, Path(folder), *size) for size in rows}
            for size, costs in microseconds(jobs).items():
                rows[size] += [f"{median(costs):,.1f}", f"{median(costs) / _results(*size):.2f}"]
    header = ["Rules", "Items", "Results", "JSON, µs a record", "µs a result", "Avro, µs a record", "µs a result"]
    table("Scaling, bytes to bytes", header, rows.values())


def dirty():
    """Every record dirty in its own way."""
    mixes = {
        "10% dirty": {},
        "None dirty": {"dirty": 0},
        "All dirty, 1 or 2 defects": {"dirty": 1},
        "All dirty, 5 to 9 defects": {"dirty": 1, "faults": (5, 9)},
    }
    with both_formats() as both:
        for form in both:
            values = {name: list(map(form.write, orders(2 * _RECORDS, **mix))) for name, mix in mixes.items()}
            jobs = {name: engine_job(form.engine(), values[name]) for name in mixes}
            _compare(f"Dirty records, bytes to bytes, {form.title}", jobs)


def debezium():
    """Debezium's JSON, with and without the schema in every record."""
    rows = list(orders(_RECORDS // 2))
    bare, full = ([as_insert(row, with_schema=has) for row in rows] for has in (False, True))
    with tempfile.TemporaryDirectory() as folder:
        told = Json().engine(variants.with_base64_decimals(Path(folder)))
    jobs = {
        f"Without the schema, {median(map(len, bare)):,.0f} bytes": engine_job(told, bare),
        f"With the schema, {median(map(len, full)):,.0f} bytes": engine_job(Json().engine(), full),
        "The same orders as plain JSON": engine_job(Json().engine(), list(map(as_json, rows))),
    }
    _compare("Debezium JSON, bytes to bytes", jobs)


def _results(times, items):
    return times * (15 + 5 * items)


def _sized_job(form, folder, times, items):
    count = 90_000 // _results(times, items)
    values = list(map(form.write, orders(count, items=(items, items))))
    return engine_job(form.engine(variants.repeated(folder, times)), values)


def _compare(title, jobs):
    costs = microseconds(jobs)
    first = median(next(iter(costs.values())))
    rows = [[name, spread(turns, ",.1f"), f"{median(turns) / first:.2f}"] for name, turns in costs.items()]
    table(title, ["", "µs a record", "To the first row"], rows)

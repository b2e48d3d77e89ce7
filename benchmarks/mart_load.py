"""`python -m benchmarks.mart_load [load | read]`. docs/mart.md has the method."""

import argparse
import json
import random
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

from sqlalchemy import text

from benchmarks.report import progress, table
from benchmarks.workload import RULESET, as_json, orders
from rulestream.console.pages.overview import overview
from rulestream.engine.reader import RecordReader
from rulestream.mart.database import Mart, write_lock
from rulestream.mart.definitions import store_ruleset
from rulestream.mart.load.batch import OutputBatch
from rulestream.mart.load.parser import ParsedOutput, RuleSetVersion
from rulestream.mart.patterns import PatternCache
from rulestream.mart.read.counts import group_violations, records_in, trend
from rulestream.mart.read.records import find_record
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.violations import violations
from rulestream.mart.segments import segment_of
from rulestream.mart.settings import IndicatorSettings
from rulestream.results.definition import RuleSetDefinition
from rulestream.settings.model import PipelineSettings
from tests.support.broker import Broker
from tests.support.cluster import Cluster, Record
from tests.support.command import Running
from tests.support.postgres import Postgres, find_programs
from tests.support.shop import Shop

ATTRIBUTES = {"channel": 4, "country": 40, "product": 1000}
"""How many values each has in a filled mart."""
_RULES, _DAYS, _BATCH = 20, 30, 10_000


def load(cluster, url, folder, count):
    """The command itself, from its first committed batch to its last."""
    shop = Shop(cluster, folder)
    shop.pipeline["ruleset"] = str(RULESET)
    shop.settings["mart"] = {"url": url, "attributes": {"channel": "channel_name", "country": "customer.country"}}
    progress(f"publishing and checking {count:,} orders")
    shop.publish((Record(as_json(order), order["order_id"]) for order in orders(count)), partitions=4)
    shop.run()
    samples, everything = [], Selection(pipeline="orders")
    with Mart(url) as mart, Running("mart", "load", shop.file) as loader:

        def is_done():
            with mart.reading() as connection:
                tally = records_in(connection, everything)
            if tally.checked > (samples[-1][1] if samples else 0):
                samples.append((time.perf_counter(), tally.checked))
            return tally.checked == count and tally

        tally = loader.wait_for(is_done, seconds=3600)
    (started, first), (ended, last) = samples[0], samples[-1]
    row = f"{count:,}", f"{1 - tally.passed / count:.1%}", f"{(last - first) / (ended - started):,.0f}"
    table("Kafka to PostgreSQL, one loader", ["orders, each a new key", "with violations", "records a second"], [row])


def fill(mart, count):
    """Stores that many violations as the loader does: two a record, half of them of one rule, over 30 days."""
    pipeline, dice = PipelineSettings(name="filled", input="raw", output="good", ruleset="-"), random.Random(5)
    with write_lock(mart) as connection:
        version = RuleSetVersion(
            store_ruleset(connection, "filled", "v1", RuleSetDefinition()),
            "filled",
            RuleSetDefinition(),
            RecordReader(),
        )
    patterns = [PatternCache().split(_result(second)) for second in range(1, _RULES)]
    records, now = count // 2, time.time() * 1000
    for start in range(0, records, _BATCH):
        outputs = []
        for number in range(start, min(start + _BATCH, records)):
            output = ParsedOutput("raw", 0, number, int(now - _DAYS * 86_400_000 * (1 - number / records)), False)
            output.pattern, output.texts = dice.choice(patterns)
            output.status, output.version, output.key_id, output.key = "FAIL", version, number, f"order-{number}"
            values = tuple((name, f"{name}-{dice.randrange(size)}") for name, size in ATTRIBUTES.items())
            output.segment = segment_of(values)
            outputs.append(output)
        with write_lock(mart) as connection:
            OutputBatch(pipeline, outputs).store(connection)
        if not start % (25 * _BATCH):
            progress(f"{2 * start:,} violations")
    with mart.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE"))


def _result(second):
    entries = [{"rule": f"rule-{number}", "path": f"$.field{number}", "status": "PASS"} for number in range(_RULES)]
    entries[0] |= {"status": "FAIL", "message": "this value is wrong"}
    entries[second] |= {"status": "WARN"}
    result = {"status": "FAIL", "ruleset": "filled", "version": "v1", "results": entries}
    return json.dumps(result, separators=(",", ":")).encode()


def read(mart):
    month = Selection(pipeline="filled", since=datetime.now(UTC) - timedelta(days=_DAYS))
    worst = replace(month, ruleset="filled", rule="rule-0")
    now = replace(worst, current=True)
    channel, product = {"channel": "channel-1"}, {"product": "product-7"}
    lights = [IndicatorSettings(pipeline="filled", rule="rule-0"), IndicatorSettings(pipeline="filled", window="7d")]
    questions = {
        "overview": (overview, month, lights),
        "the worst rule's trend": (trend, worst),
        **{f"the worst rule by {name}": (group_violations, worst, name) for name in ATTRIBUTES},
        "the same, standing now": (group_violations, now, "product"),
        "all rules by product": (group_violations, month, "product"),
        "the worst rule in one channel, by country": (group_violations, replace(worst, attributes=channel), "country"),
        "the worst rule in one product, by country": (group_violations, replace(worst, attributes=product), "country"),
        "a page of all": (violations, month),
        "a page of the worst rule": (violations, worst),
        "a page of it, standing now": (violations, now),
        "a page of it in one channel": (violations, replace(worst, attributes=channel)),
        "a page of it in one product": (violations, replace(worst, attributes=product)),
        "a page of it without a channel (none)": (violations, replace(worst, attributes={"channel": None})),
        "a page of its warnings (none)": (violations, replace(worst, status="WARN")),
        "a page of one key": (violations, replace(month, key="order-7")),
        "one record": (find_record, "filled", "raw", 0, 7),
    }
    rows = [(name, f"{median(_milliseconds(mart, *asked) for _ in range(3)):.0f}") for name, asked in questions.items()]
    table("Questions to a full mart", ["question", "ms"], rows)


def _milliseconds(mart, question, *arguments):
    started = time.perf_counter()
    with mart.reading() as connection:
        question(connection, *arguments)
    return 1000 * (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.mart_load")
    parser.add_argument("part", nargs="?", choices=["load", "read"], default="load")
    parser.add_argument("--records", type=int, default=500_000, help="to load")
    parser.add_argument("--violations", type=int, default=5_000_000, help="to read from")
    parser.add_argument("--kafka", metavar="HOST:PORT", help="a scratch broker to use, in place of starting one")
    parser.add_argument("--url", help="an empty scratch database to use, in place of starting PostgreSQL")
    options = parser.parse_args()
    if options.records < 3 * _BATCH:
        parser.error(f"a rate needs several batches; give --records at least {3 * _BATCH}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = options.url or stack.enter_context(Postgres(find_programs())).create_database().url
        if options.part == "load":
            address = options.kafka or stack.enter_context(Broker(folder / "broker")).bootstrap
            load(Cluster(address), url, folder, options.records)
        else:
            mart = stack.enter_context(Mart(url))
            fill(mart, options.violations)
            read(mart)


if __name__ == "__main__":
    main()

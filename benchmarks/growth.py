"""Long decision tables, long lookup files and many pipelines, held to their targets: `python -m benchmarks.growth`."""

import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random

from benchmarks.formats import Json
from benchmarks.report import progress, table
from benchmarks.timing import engine_job, microseconds
from rulestream.codecs.messages import PlainMessage
from rulestream.engine.engine import Engine
from rulestream.rules.loader import load_ruleset
from tests.support.broker import Broker
from tests.support.cluster import Cluster
from tests.support.command import COMMAND
from tests.support.shop import Shop, orders

SHORT_TABLE, LONG_TABLE, LOOKUP_ROWS = 100, 10_000, 1_000_000
TABLE_SECONDS, TABLE_MEGABYTES, TABLE_COST_RATIO, LOOKUP_MEGABYTES = 3, 250, 2, 400
PIPELINES, DESCRIPTORS = 100, 1024
_RECORDS = 20_000

# For each kind of cell: the `if` cells of row n, and a record that matches only that row.
_CELLS = {
    "equality": (lambda n: f"Z{n % 100},{n // 100}", lambda n: {"zone": f"Z{n % 100}", "kg": n // 100}),
    "list": (lambda n: f'"[A{n}, B{n}, C{n}]","[1, 2]"', lambda n: {"zone": f"B{n}", "kg": 2}),
    "range": (lambda n: f"Z{n % 7},[{n}..{n + 1})", lambda n: {"zone": f"Z{n % 7}", "kg": n + 0.5}),
}


def main():
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [case(Path(folder)) for case in (tables, lookups, pipelines)]
    sys.exit(0 if all(verdicts) else 1)


def tables(folder):
    """Prints the figures, and tells whether all meet their targets."""
    rows = []
    for cells in _CELLS:
        for hit in ("first", "unique"):
            progress(f"a table of {cells} cells, with hit: {hit}")
            files = {count: _table_file(folder, cells, hit, count) for count in (SHORT_TABLE, LONG_TABLE)}
            seconds, megabytes = _in_child(_load, files[LONG_TABLE], _table_records(cells, LONG_TABLE)[0])
            short, long = _in_child(_record_costs, cells, files)
            is_met = seconds < TABLE_SECONDS and megabytes < TABLE_MEGABYTES and long < short * TABLE_COST_RATIO
            rows.append([cells, hit, f"{seconds:.2f}", f"{megabytes:.0f}", f"{short:.1f}", f"{long:.1f}", is_met])
    header = ["Cells", "Hit", "Seconds to load", "Peak MB", f"µs a record, {SHORT_TABLE} rows", f"{LONG_TABLE:,} rows"]
    target = f"under {TABLE_SECONDS} s, {TABLE_MEGABYTES} MB, and {TABLE_COST_RATIO} times the cost"
    return _report(f"A decision table of {LONG_TABLE:,} rows: {target}", header, rows)


def lookups(folder):
    """Likewise."""
    rows = []
    for name, options in (("c.csv", ""), ("c.csv", ', types: {credit: "decimal(9,2)", since: date}'), ("c.json", "")):
        progress(f"a lookup from {name}{options}")
        _write_customers(folder / name)
        rule = "{name: city, field: city, set: \"lookup('customers', id).city\"}"
        file = _ruleset_file(folder / "lookup.yaml", rule, f"{{customers: {{file: {name}, key: id{options}}}}}")
        seconds, megabytes = _in_child(_load, file, b'{"id": "C0999999"}')
        kind = Path(name).suffix[1:].upper() + (", with types" if options else "")
        rows.append([kind, f"{seconds:.1f}", f"{megabytes:.0f}", megabytes < LOOKUP_MEGABYTES])
    title = f"A lookup file of {LOOKUP_ROWS:,} rows and five columns: under {LOOKUP_MEGABYTES} MB"
    return _report(title, ["File", "Seconds to load", "Peak MB"], rows)


def pipelines(folder):
    """Likewise. Needs a JDK and Maven."""
    rows = []
    with Broker(folder / "broker") as broker:
        shop = Shop(Cluster(broker.bootstrap), folder)
        shop.publish(orders(10))
        shop.settings["pipelines"] = [
            shop.pipeline | {"name": f"p{n}", "output": f"{shop.good}{n}"} for n in range(PIPELINES)
        ]
        for limit in ("-n", "-S -n"):
            progress(f"{PIPELINES} pipelines under ulimit {limit} {DESCRIPTORS}")
            limited = ["sh", "-c", f'ulimit {limit} {DESCRIPTORS} && exec "$@"', "sh"]
            started = time.monotonic()
            call = [*limited, *COMMAND, "run", shop.file, "--until-idle", "1"]
            done = subprocess.run(call, capture_output=True, text=True, timeout=600)
            seconds = f"{time.monotonic() - started:.1f}"
            if remedy := re.search(r"raise it to \d+", done.stderr):
                rows.append([f"ulimit {limit}", f"stops, and says: {remedy[0]}", seconds, True])
            else:
                whole = sum(len(shop.kafka.read(each["output"])) == 10 for each in shop.settings["pipelines"])
                rows.append([f"ulimit {limit}", f"{whole} wrote all their records", seconds, whole == PIPELINES])
    title = f"{PIPELINES} pipelines and {DESCRIPTORS:,} file descriptors: they run, or start-up says what to raise"
    return _report(title, ["Limit", "Result", "Seconds"], rows)


def _report(title, header, rows):
    table(title, [*header, "Target"], [[*figures, "met" if is_met else "MISSED"] for *figures, is_met in rows])
    return all(row[-1] for row in rows)


def _in_child(work, *arguments):
    """A fresh process, so that its peak memory is this work's alone."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _load(file, record):
    """Processor seconds and peak megabytes, from the file to the first record's output."""
    started = time.process_time()
    outcome = next(Engine(load_ruleset(file)).process([PlainMessage(record)])).outcome
    assert outcome.changes, "the record found no row"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.process_time() - started, peak / 1e6


def _record_costs(cells, files):
    jobs = {count: engine_job(Json().engine(file), _table_records(cells, count)) for count, file in files.items()}
    return [min(turns) for turns in microseconds(jobs).values()]


def _table_records(cells, count):
    chance, record_for = Random(1), _CELLS[cells][1]
    return [json.dumps(record_for(chance.randrange(count))).encode() for _ in range(_RECORDS)]


def _table_file(folder, cells, hit, count):
    lines = (f"{_CELLS[cells][0](n)},{n}.50,band {n}\n" for n in range(count))
    (folder / f"{count}.csv").write_text("if:zone,if:kg,then:postage,then:band\n" + "".join(lines))
    return _ruleset_file(folder / f"{count}.yaml", f"{{name: postage, table: {{hit: {hit}, file: {count}.csv}}}}")


def _ruleset_file(path, rule, lookups="{}"):
    path.write_text(f"ruleset: growth\nlookups: {lookups}\nstages:\n  - rules:\n      - {rule}\n")
    return path


def _write_customers(path):
    def customer(n):
        since = f"20{n % 25:02}-{n % 12 + 1:02}-{n % 28 + 1:02}"
        return {"id": f"C{n:07}", "name": f"Customer {n}", "city": f"City {n % 5000}", "credit": n / 4, "since": since}

    customers = map(customer, range(LOOKUP_ROWS))
    with path.open("w") as file:
        if path.suffix == ".csv":
            file.write(",".join(customer(0)) + "\n")
            file.writelines(",".join(map(str, each.values())) + "\n" for each in customers)
        else:
            file.writelines(f"{',' if n else '['}{json.dumps(each)}\n" for n, each in enumerate(customers))
            file.write("]")


if __name__ == "__main__":
    main()

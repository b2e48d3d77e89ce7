"""`python -m benchmarks.console_pages`. docs/console.md has the method."""

import argparse
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import psycopg

from benchmarks.report import progress, table
from rulestream.mart.tables import id_of, metadata
from tests.console.site import Site, links
from tests.support.postgres import Postgres, find_programs

_RULES, _LIMIT_MS, _TIMES = 20, 500, 5
_RULESET = "ruleset: orders\nstages:\n  - rules:\n" + "".join(
    f"      - {{name: rule-{n}, field: f{n}, test: f{n} > 0, message: too few, severity: {'WARN' if n else 'FAIL'}}}\n"
    for n in range(_RULES)
)

# The loader has stored one model record for each second rule. The others are copies with their own time and attributes.
_PLAN = """
SELECT setseed(0.5);
CREATE UNLOGGED TABLE models AS SELECT * FROM records;
CREATE UNLOGGED TABLE model_violations AS
    SELECT v.*, r.source_offset AS model, r.definition_id FROM violations v JOIN records r ON r.id = v.record_id;
CREATE UNLOGGED TABLE made AS
    SELECT *, hashint8extended(channel + 4 * (country + 40 * product), 0) & 9223372036854775807 AS segment FROM (
        SELECT n AS id, now() - interval '30 days' * (1 - n::float / {records}) AS time,
            floor(random() * 19)::bigint AS model, floor(random() * 4)::int AS channel,
            floor(random() * 40)::int AS country, floor(random() * 1000)::int AS product
        FROM generate_series(1, {records}) n) drawn;
ANALYZE models, model_violations, made
"""
_VALUES = """LATERAL (
    VALUES ('', 0), ('channel', channel + 1), ('country', nullif(country, 0)), ('product', product + 1)
) a (attribute, code)"""
_VALUE = "CASE attribute WHEN '' THEN '' ELSE attribute || '-' || code END"
_VIOLATIONS = """SELECT m.id, v.number, m.time, v.stream_id, v.rule_id, m.segment, v.status, v.path, v.message {}
    FROM made m JOIN model_violations v USING (model)"""
_PERIODS = """(SELECT date_trunc('minute', time) AS minute, model, count(*) AS n FROM made GROUP BY 1, 2) m
    JOIN (VALUES (60, 'minute'), (3600, 'hour'), (86400, 'day')) g (grain, unit)
    ON grain > 60 OR minute > now() - interval '2 days'"""
_FILLINGS = {
    "violation_counts": f"""
        WITH hours AS (
            SELECT attribute, date_trunc('hour', m.time) AS time, rule_id, stream_id, status, code, count(*) AS n
            FROM made m JOIN model_violations USING (model), {_VALUES} WHERE code IS NOT NULL GROUP BY 1, 2, 3, 4, 5, 6)
        SELECT attribute, 3600, time, rule_id, stream_id, status, {_VALUE}, n, n FROM hours UNION ALL
        SELECT attribute, 86400, date_trunc('day', time), rule_id, stream_id, status, {_VALUE}, sum(n), sum(n)
        FROM hours GROUP BY 1, 3, 4, 5, 6, code ORDER BY 3""",
    "attribute_counts": f"""
        WITH hours AS (
            SELECT attribute, code, date_trunc('hour', m.time) AS time, stream_id, count(*) AS n
            FROM made m JOIN models ON source_offset = m.model, {_VALUES} WHERE code IS NOT NULL GROUP BY 1, 2, 3, 4)
        SELECT attribute, {_VALUE}, time, stream_id, n FROM hours UNION ALL
        SELECT '', attribute, time, stream_id, sum(n) FROM hours WHERE attribute <> '' GROUP BY 2, 3, 4 ORDER BY 3""",
    "violations": _VIOLATIONS.format(""),
    "current_violations": _VIOLATIONS.format(", m.id"),
    "records": """
        SELECT m.id, m.time, stream_id, 0, m.id, definition_id, m.segment, outcome_id, status, false, null,
            CASE WHEN m.id % 50 = 0 THEN 'busy' ELSE 'order-' || m.id END, details, content, m.id
        FROM made m JOIN models ON source_offset = m.model""",
    "key_statuses": """
        SELECT m.id, m.time, stream_id, 0, m.id, definition_id, m.segment, status, false, 'order-' || m.id, null
        FROM made m JOIN models ON source_offset = m.model""",
    "key_changes": "SELECT id, time - interval '1 hour', 1, id, 'PASS' FROM made",
    "key_counts": f"""
        SELECT grain, date_trunc(unit, minute), stream_id, status, sum(n)
        FROM {_PERIODS} JOIN models ON source_offset = model GROUP BY 1, 2, 3, 4""",
    "segments": f"""
        SELECT segment, attribute, {_VALUE} FROM (SELECT DISTINCT segment, channel, country, product FROM made) s,
        {_VALUES} WHERE code > 0""",
    "record_counts": f"""
        SELECT grain, date_trunc(unit, minute), stream_id, definition_id, status, sum(n), 0
        FROM {_PERIODS} JOIN models ON source_offset = model GROUP BY 1, 2, 3, 4, 5""",
    "rule_counts": f"""
        SELECT grain, date_trunc(unit, minute), stream_id, definition_id, rule_id, status, sum(n)
        FROM {_PERIODS} JOIN model_violations USING (model) GROUP BY 1, 2, 3, 4, 5, 6""",
}
_CURRENT_COUNTS = """
    SELECT attribute, rule_id, stream_id, status, value, sum(violations), sum(records)
    FROM violation_counts WHERE grain = 86400 GROUP BY 1, 2, 3, 4, 5 UNION ALL
    SELECT '', 0, stream_id, status, '', 0, sum(records) FROM record_counts WHERE grain = 86400 GROUP BY 3, 4"""
_INDICATOR_HISTORY = """
    INSERT INTO indicator_values (indicator, time, definition_id, value, light)
    SELECT indicator, time - n * interval '1 minute', definition_id, value, light
    FROM indicator_values, generate_series(1, 30 * 24 * 60) n;
    ANALYZE indicator_values"""

_ALL, _WORST, _NOW = "/violations?period=30d", "/rules/orders/rule-0?period=30d", "/rules/orders/rule-0?period=now"
_CHANNEL, _COUNTRY, _PRODUCT = (f"&where={name}%3D{name}-2" for name in ("channel", "country", "product"))
PAGES = {
    "overview, 24 hours": "/",
    "overview, 6 hours": "/?period=6h",
    "overview, 30 days": "/?period=30d",
    "an indicator": "/indicators?path=Sales&period=30d",
    "all violations, by channel": _ALL,
    "all violations, by product": f"{_ALL}&by=product",
    "all that stand now, by product": "/violations?period=now&by=product",
    "all in one channel": _ALL + _CHANNEL,
    "all in one product": _ALL + _PRODUCT,
    "all in one channel and country": _ALL + _CHANNEL + _COUNTRY,
    "all without a country": f"{_ALL}&where=country",
    "all of one key": f"{_ALL}&key=order-7",
    "all of a key that has one record in 50": f"{_ALL}&key=busy",
    "a key that was never seen": f"{_ALL}&key=nobody",
    "all violations, by all 1,000 products": f"{_ALL}&by=product&groups=1000&rules=100",
    "the worst rule, by channel": _WORST,
    "the worst rule, by product": f"{_WORST}&by=product",
    "the worst rule in one channel": _WORST + _CHANNEL,
    "the worst rule in one product": _WORST + _PRODUCT,
    "the worst rule's warnings (none)": f"{_WORST}&status=WARN",
    "the worst rule, standing now": _NOW,
    "the worst rule, standing now, in one channel": _NOW + _CHANNEL,
    "a rare rule": "/rules/orders/rule-7?period=30d",
    "one record": "/records/orders/raw/0/7",
}
OTHER_PAGES = (
    *("/findings", "/rulesets", "/edit/rules/orders.yaml", "/history/rules/orders.yaml", "/checks", "/checks/runs"),
    *("/checks/runs/1", "/checks/history/phones", "/checks/new", "/checks/new/pattern", "/edit/checks/nightly.yaml"),
    *("/profiles", "/profiles/feed", "/profiles/feed/field?field=qty", "/profiles/feed/reference?number=1"),
    *("/users", "/connections", "/account", "/login", "/findings?name=phon", "/api/v1/keys?key=order-7"),
    *("/profiles/feed?window=1", "/profiles/feed/field?field=qty&window=1"),
)
ON_REQUEST = {"all in one channel, after Count all": f"{_ALL}{_CHANNEL}&exact=1"}


def execute(url, statements, parameters=None):
    with psycopg.connect(url, autocommit=True, options="-c work_mem=1GB -c maintenance_work_mem=1GB") as connection:
        cursor = connection.execute(statements, parameters)
        return cursor.fetchall() if cursor.description else None


def fill(site, url, violations):
    """Two violations a record, half of all of one rule, over 30 days, and all still standing."""
    feed, dice = site.feed(), random.Random(5)
    for second in range(1, _RULES):
        feed.send({f"f{n}": int(n not in (0, second)) for n in range(_RULES)}, f"model-{second}")
    execute(url, _PLAN.format(records=violations // 2))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(partial(refill, url), _FILLINGS, _FILLINGS.values()))
    give_keys_their_ids(url, ["order-7", "busy"])
    refill(url, "current_counts", _CURRENT_COUNTS)
    execute(url, "DROP TABLE made, models, model_violations; ANALYZE streams, rules, definitions, outcomes")
    for _ in range(20):
        site.run_checks()
    site.watch([[{"qty": dice.randrange(100)} for _ in range(100)] for _ in range(240)])
    site.record_indicators()
    execute(url, _INDICATOR_HISTORY)


def give_keys_their_ids(url, keys):
    """A key's id is a hash that SQL cannot compute, so only the keys that pages look up get the true one."""
    for key in keys:
        [[old]] = execute(url, "SELECT max(key_id) FROM records WHERE record_key = %s", [key])
        for name, column in (("key_statuses", "id"), ("key_changes", "key_id"), ("current_violations", "key_id")):
            execute(url, f"UPDATE {name} SET {column} = %s WHERE {column} = %s", [id_of("orders", "raw", key), old])


def refill(url, name, rows):
    """Without a log, and with the indexes built afterwards. Neither changes how the table is read."""
    [[key, columns]] = execute(
        url,
        "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'p' AND conrelid = %s::regclass",
        [name],
    )
    execute(url, f"TRUNCATE {name}; ALTER TABLE {name} SET UNLOGGED; ALTER TABLE {name} DROP CONSTRAINT {key}")
    indexes = dict(execute(url, "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = %s", [name]))
    for statement in (
        *(f"DROP INDEX {index}" for index in indexes),
        f"INSERT INTO {name} ({', '.join(metadata.tables[name].c.keys())}) {rows}",
        f"ALTER TABLE {name} ADD CONSTRAINT {key} {columns}",
        *indexes.values(),
        f"VACUUM ANALYZE {name}",
    ):
        execute(url, statement)
    progress(f"filled {name}")


def milliseconds(client, address):
    """Of each of several requests, from sending it to the last byte of the page."""
    times = []
    for _ in range(_TIMES):
        started = time.perf_counter()
        client.get(address).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    return times


def measure(client):
    """Gives whether every page's median is within the limit."""
    following = next(address for address in links(client.get(_WORST)) if "after=" in address)
    pages = PAGES | {"the worst rule's next page": following}
    times = {name: milliseconds(client, address) for name, address in pages.items()}
    others = {address: milliseconds(client, address) for address in OTHER_PAGES}
    slowest = max(others, key=lambda address: median(others[address]))
    times[f"the slowest of {len(others)} other pages ({slowest})"] = others[slowest]
    is_quick = all(median(each) < _LIMIT_MS for each in times.values())
    times |= {name: milliseconds(client, address) for name, address in ON_REQUEST.items()}
    rows = [(name, f"{median(each):.0f}", f"{max(each):.0f}") for name, each in times.items()]
    table("The console's pages", ["page", "median ms", "slowest ms"], rows)
    return is_quick


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.console_pages")
    parser.add_argument("--violations", type=int, default=5_000_000)
    parser.add_argument("--url", help="a scratch database, empty or filled by an earlier run, in place of a new one")
    options = parser.parse_args()
    with ExitStack() as stack:
        url = options.url or stack.enter_context(Postgres(find_programs())).create_database().url
        site = stack.enter_context(Site(Path(stack.enter_context(tempfile.TemporaryDirectory())), url))
        site.rules.write_text(_RULESET)
        site.settings["mart"]["attributes"]["product"] = "product"
        parts = [{"pipeline": "orders", "rule": "rule-0"}, {"pipeline": "orders", "window": "7d"}, {"check": "phones"}]
        site.settings["mart"]["indicators"] = [{"name": "Sales", "of": parts}]
        client = site.serve().client("administrator", f"benchmark-{time.time_ns()}")
        if not execute(url, "SELECT 1 FROM streams"):
            fill(site, url, options.violations)
        print(f"{execute(url, 'SELECT count(*) FROM violations')[0][0]:,} violations")
        sys.exit(0 if measure(client) else f"a page took {_LIMIT_MS} ms or more")


if __name__ == "__main__":
    main()

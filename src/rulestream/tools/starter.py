"""A first project: settings, a rule set drafted from sample records, and its tests."""

import re
from itertools import islice

from rulestream.codecs.messages import location_of, records_in
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, SetupError
from rulestream.io.items import TABLE_FORMATS
from rulestream.io.records import RecordFile
from rulestream.tools.drafting import SampleDraft

SETTINGS_FILE = "rulestream.yaml"

_MOST_RECORDS = 100_000

_SETTINGS = """\
# rulestream run rulestream.yaml
name: quality
kafka:
  bootstrap.servers: ${{KAFKA_BOOTSTRAP:-localhost:9092}}
# registry: {{url: "http://localhost:8081"}}    # for Avro and Protobuf
http: {{host: 127.0.0.1, port: 9464, ports: {{mart: 9465}}}}
pipelines:
  - name: "{name}"
    input: {name}.raw
    output: {name}.validated
    ruleset: {name}.yaml

# rulestream mart load rulestream.yaml    # needs the extra [mart]
mart: {{url: "sqlite:///quality.db"}}
monitors: {{}}    # reports a volume or a share of violations that leaves its usual course
"""

_RULES = """\
ruleset: orders
sensitive: [email]

stages:
  - name: standardise
    rules:
      - name: status-case
        field: status
        set: upper(trim(status))

  - name: validate
    rules:
      - name: status-known
        field: status
        test: status in ['OPEN', 'PAID']
        severity: WARN
        message: "{status} is not a known status"
      - name: quantity
        each: items[*]
        field: qty
        test: qty > 0
        on_null: fail
"""

_TESTS = """\
tests:
  - name: an untidy status is fixed
    record: {status: " paid", items: [{qty: 2}]}
    status: PASS
    fields: {status: PAID}

  - name: an unknown status warns
    record: {status: lost}
    status: WARN
    results: {status-known: WARN}

  - name: every item needs a quantity
    record: {items: [{qty: 1}, {qty: 0}, {}]}
    status: FAIL
    results:
      quantity: [PASS, FAIL, FAIL]
"""

_RECORDS = """\
{"id": 1, "status": "PAID", "email": "a@example.com", "items": [{"qty": 2, "price": 1.10}], "total": 2.20}
{"id": 2, "status": " open", "email": "b@example.com", "items": [{"qty": 10, "price": 2.45}], "total": 24.50}
{"id": 3, "status": "lost", "email": "c@example.com", "items": [{"qty": 1, "price": 18.00}], "total": 18.00}
{"id": 4, "status": "PAID", "email": "d@example.com", "items": [{"qty": 60, "price": 0.50}], "total": 3.00}
"""


def example_project() -> dict[str, str]:
    """Each file's name and text."""
    return _project("orders", _RULES, _TESTS) | {"orders.jsonl": _RECORDS}


def drafted_project(sample: RecordFile) -> dict[str, str]:
    """From the sample's first records, which all pass the rules. Raises SetupError if it has none."""
    name = re.sub(r"[^A-Za-z0-9]+", "-", sample.path.name.partition(".")[0]).strip("-").lower()[:100]
    name = "records" if name in ("", "rulestream") else name
    reader, rows, problem = RecordReader(), [], None
    for record in islice(records_in([sample]), _MOST_RECORDS):
        try:
            if (row := reader.read(record).row) is not None:
                rows.append(row)
        except BadRecordError as error:
            problem = problem or f"; {location_of(record)}: {error}"
    if not rows:
        raise SetupError(f"{sample.name} has no record to draft rules from{problem or ''}")
    draft = SampleDraft(name, rows, is_table=sample.format in TABLE_FORMATS)
    return _project(name, draft.ruleset(), draft.tests())


def _project(name: str, rules: str, tests: str) -> dict[str, str]:
    settings = _SETTINGS.format(name=name)
    return {SETTINGS_FILE: settings, f"{name}.yaml": rules, f"{name}.test.yaml": tests}

"""The records of a chaos run. Everything about one follows from its number, so the judge needs no list of them."""

import io
import json

import fastavro

KEYS = 1000
FIELDS = [{"name": "n", "type": "long"}, {"name": "status", "type": "string"}, {"name": "qty", "type": "int"}]

RULES = """\
ruleset: numbered
types: {edition: int, after_n: long}
stages:
  - name: standardise
    rules:
      - {name: status-case, field: status, set: upper(trim(status))}
      - {name: edition, field: edition, set: "%d"}
  - name: validate
    rules:
      - {name: quantity, field: qty, test: qty > 0}
"""


def schema(generation):
    """Each generation has one more field, so a service has to ask the registry about it."""
    spares = [{"name": f"spare_{number}", "type": ["null", "int"], "default": None} for number in range(generation)]
    return {"type": "record", "name": "Numbered", "fields": FIELDS + spares}


def kind(number):
    if number % 97 == 0:
        return "tombstone"
    if number % 101 == 0:
        return "unreadable"
    return "avro" if number % 3 == 0 else "json"


def key(number):
    return b"key-%d" % (number % KEYS)


def partition(number, partitions):
    """Not where murmur2 would put its key, so an output that is placed by key shows."""
    return number % KEYS % partitions


def row(number):
    return {"n": number, "status": " open", "qty": number % 10}


def unreadable(number):
    return b'{"n": %d, "sta' % number


def value(number, schema_id, parsed_schema):
    match kind(number):
        case "tombstone":
            return None
        case "unreadable":
            return unreadable(number)
        case "json":
            return json.dumps(row(number)).encode()
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, parsed_schema, row(number))
    return b"\0" + schema_id.to_bytes(4) + buffer.getvalue()

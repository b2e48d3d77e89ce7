"""The plain Python way: decode the whole record, interpret the rules, and encode it all again."""

import io
import json
from decimal import Decimal

import fastavro

from benchmarks.workload import RULESET, SCHEMA, as_avro
from rulestream.rules.loader import load_ruleset
from rulestream.rules.program import Program


def annotator(output_schema=None, output_schema_id=None):
    """From a value's bytes to the output's and its status. JSON, unless it is given Avro's output schema."""
    ruleset = load_ruleset(RULESET)
    program = Program(ruleset, interpreted=True)

    def annotated(row):
        outcome, details = program.run(row)
        return row | {"_quality": outcome.result(details, ruleset.name, ruleset.version).as_dict()}

    def annotate_json(value):
        row = annotated(json.loads(value, parse_float=Decimal))
        return json.dumps(row, default=float, separators=(",", ":")).encode(), row["_quality"]["status"]

    if output_schema is None:
        return annotate_json
    read_as, written_as = fastavro.parse_schema(SCHEMA), fastavro.parse_schema(output_schema)

    def annotate_avro(value):
        row = annotated(fastavro.schemaless_reader(io.BytesIO(value[5:]), read_as))
        return as_avro(row, output_schema_id, written_as), row["_quality"]["status"]

    return annotate_avro

"""How a pipeline reads and writes records. The settings file's pipelines extend these models."""

from typing import Literal

from pydantic import Field

from rulestream.config.yaml import StrictModel
from rulestream.expr.limits import RECORD_STEPS
from rulestream.expr.values import UNAVAILABLE
from rulestream.rules.outcome import Results

Layout = Literal["nested", "flat"]
EngineChoice = Literal["auto", "native", "python"]


class Limits(StrictModel):
    """A record past one of these is dead-lettered."""

    record_bytes: int = Field(default=16 * 2**20, gt=0, description="The size of a record's value.")
    nesting: int = Field(
        default=100, ge=10, le=200, description="How deep objects and arrays may lie within each other."
    )
    results: int = Field(default=1_000_000, gt=0, description="How many results the rules may give one record.")
    work: int | None = Field(
        default=None,
        gt=0,
        description="How many steps the rules may take on one record: 100,000,000, or 100 times `results` if more.",
    )

    @property
    def steps(self) -> int:
        return self.work or max(RECORD_STEPS, 100 * self.results)


class RecordOptions(StrictModel):
    format: Literal["auto", "json", "avro", "protobuf", "connect"] = Field(
        default="auto",
        description="Plain JSON, Avro or Protobuf with a schema id, or Kafka Connect's JSON with its schema.",
    )
    envelope: Literal["auto", "debezium", "none"] = Field(
        default="auto", description="Whether records are change records."
    )
    results: Results = Field(default="all", description="Which entries the result lists.")
    layout: Layout = Field(default="nested", description="The result as one nested field, or as four text fields.")
    result_field: str = Field(default="_quality", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", description="The result's name.")
    unavailable_placeholder: str = Field(
        default=UNAVAILABLE.text, min_length=1, description="The connector's unavailable.value.placeholder."
    )
    truncates: Literal["forward", "drop"] = Field(default="forward", description="What becomes of a truncate.")
    other_ops: Literal["forward", "drop"] = Field(
        default="forward", description="What becomes of logical messages and of change records with an unknown op."
    )
    subject_strategy: Literal["topic", "record", "topic_record"] = Field(
        default="topic", description="How the subjects of the schemas that are written are named."
    )
    json_schema_output: Literal["plain", "framed"] = Field(
        default="plain",
        description="Whether JSON that came with a schema id leaves without one, or with a derived one.",
    )
    limits: Limits = Limits()
    engine: EngineChoice = Field(
        default="auto", description="Which engine runs the rules; `auto` is the native one if it is installed."
    )

    @property
    def is_binary(self) -> bool:
        """Whether every record needs a schema id."""
        return self.format in ("avro", "protobuf")

    def drops(self, op: str | None) -> bool:
        if op == "truncate":
            return self.truncates == "drop"
        return op in ("message", "unknown") and self.other_ops == "drop"

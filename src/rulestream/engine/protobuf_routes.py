"""Protobuf passes through where no rule set applies. Rules cannot read it."""

from rulestream.codecs.framing import VALUE_HEADER, frame_of, schema_id_of, whole_header
from rulestream.codecs.protobuf import message_indexes
from rulestream.codecs.registry import StoredSchema
from rulestream.codecs.subjects import record_name, subject_of
from rulestream.engine.intake import UnsupportedFormatError
from rulestream.engine.pipeline import Pipeline
from rulestream.engine.records import Labels, Message, Processed
from rulestream.errors import BadRecordError
from rulestream.results.result import Status

_PASSED = Labels(Status.SKIP, keeps_schema_header=True)


class ProtobufRoute:
    def __init__(self, stored: StoredSchema, pipeline: Pipeline) -> None:
        self._stored, self._pipeline = stored, pipeline
        self._registered: set[tuple[str | None, str, tuple[int, ...]]] = set()

    def __call__(self, data: bytes, start: int, message: Message, output: str) -> Processed:
        frame = frame_of(data, message.headers(), VALUE_HEADER)[0]
        header = None if start else whole_header(message.headers(), VALUE_HEADER)
        indexes = message_indexes(header or data, len(frame))[0]
        if (kind := (message.topic(), output, indexes)) not in self._registered:
            name = record_name(self._stored, indexes)
            if name is None and indexes != (0,) and record_name(self._stored):
                raise BadRecordError("its Protobuf schema has no message at its message indexes")
            if ruleset := self._pipeline.ruleset_for(name, message.topic()):
                raise UnsupportedFormatError(
                    f"schema {schema_id_of(frame)} is Protobuf, which is not supported yet, so the rule set "
                    f"{ruleset.name} cannot run on it; use Avro or JSON, or name rule sets only for the other records"
                )
            subjects = self._pipeline.subjects
            subject = subject_of(subjects.strategy, output, "value", name)
            subjects.register_unchanged(subject, self._stored, schema_id_of(frame))
            self._registered.add(kind)
        return data, None, _PASSED

"""A failed check, a deviation from a profile or an anomaly, as the findings topic holds it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec

from rulestream.errors import BadRecordError
from rulestream.kafka.cluster import TopicSpec
from rulestream.results.definition import content_hash
from rulestream.results.result import Status

FORMAT = 1
FINDINGS_SPEC = TopicSpec(partitions=1)

_ENCODER = msgspec.json.Encoder(decimal_format="number")


@dataclass(frozen=True, kw_only=True)
class Finding:
    format: int = FORMAT
    id: str
    """From `stable_id`, so that the same finding always has the same id. Consumers ignore a duplicate."""
    kind: str
    """check, profile or anomaly. Readers accept others."""
    name: str
    version: str
    """The version of the check or profile that produced it."""
    status: Status
    time: datetime
    message: str
    details: dict[str, Any] = field(default_factory=dict)

    def encode(self) -> bytes:
        return _ENCODER.encode(self)

    @classmethod
    def decode(cls, value: bytes | None) -> "Finding":
        """Raises BadRecordError. Keys that a later release adds are ignored."""
        try:
            if (found := msgspec.json.decode(value or b"", type=_FormatOnly).format) != FORMAT:
                raise BadRecordError(f"the finding has format {found}, and this release reads {FORMAT}; upgrade it")
            finding = msgspec.json.decode(value or b"", type=cls)
            if finding.time.tzinfo is None:
                raise BadRecordError("not a finding: its time has no zone")
            finding.time.astimezone(UTC)
        except (ValueError, OverflowError, RecursionError) as error:
            raise BadRecordError(f"not a finding: {error}") from None
        return finding


def stable_id(*parts: object) -> str:
    """Returns the id of a finding or an alert. The parts say what was found, such as a check, its version and a run."""
    return content_hash(parts, length=32)


@dataclass
class _FormatOnly:
    format: int

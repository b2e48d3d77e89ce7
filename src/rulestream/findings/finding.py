"""A failed check or a deviation from a profile, as the findings topic holds it."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec

from rulestream.errors import BadRecordError
from rulestream.kafka.cluster import TopicSpec
from rulestream.results.result import Status

FORMAT = 1
FINDINGS_PLAN = TopicSpec(partitions=1)

_ENCODER = msgspec.json.Encoder(decimal_format="number")


@dataclass(frozen=True, kw_only=True)
class Finding:
    format: int = FORMAT
    id: str
    """From `finding_id`, so that finding the same thing again gives the same id. Readers ignore a repeat."""
    kind: str
    """check or profile. Readers accept others."""
    name: str
    version: str
    """Of the definition that made it."""
    status: Status
    time: datetime
    message: str
    details: dict[str, Any] = field(default_factory=dict)

    def encode(self) -> bytes:
        return _ENCODER.encode(self)

    @classmethod
    def decode(cls, value: bytes | None) -> "Finding":
        """Raises BadRecordError. Keys that a later release adds are passed over."""
        try:
            if (found := msgspec.json.decode(value or b"", type=_Stamp).format) != FORMAT:
                raise BadRecordError(f"the finding has format {found}, and this release reads {FORMAT}; upgrade it")
            finding = msgspec.json.decode(value or b"", type=cls)
            if finding.time.tzinfo is None:
                raise BadRecordError("not a finding: its time has no zone")
            finding.time.astimezone(UTC)
        except (ValueError, OverflowError, RecursionError) as error:
            raise BadRecordError(f"not a finding: {error}") from None
        return finding


def finding_id(*parts: object) -> str:
    """The parts say what was found: its kind, name and version, and which run, window or row."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


@dataclass
class _Stamp:
    format: int

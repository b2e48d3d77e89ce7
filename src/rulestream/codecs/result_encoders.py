"""Encoding results.

An outcome's bytes are made once, as a template with a `%b` for each detail, and kept on the outcome. Entries keep
their own, so an outcome that was never seen before costs one join.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from rulestream.codecs.avro.binary import NULL, PRESENT, write_bytes, write_long, write_text
from rulestream.codecs.json import exact
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.protobuf.wire import sized_tag, write_field, write_varint
from rulestream.codecs.result_schemas import ENTRY_NUMBERS, PARTS, flat_names
from rulestream.errors import BadRecordError
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.rules.ruleset import RuleSet

_SWALLOWED = b"%.0b"  # takes a detail of an entry that is not kept, and writes nothing


class ResultEncoder(ABC):
    layout: str
    """Its name in the native engine."""
    _detail: Callable[[str], bytes]

    def __init__(self, ruleset: RuleSet, options: RecordOptions) -> None:
        self._options, self._has_shadow_rules = options, ruleset.has_shadow_rules
        self._heads = {status: _literal(self._head(status, ruleset.name, ruleset.version)) for status in Status}

    def encode(self, outcome: Outcome, details: Sequence[str]) -> bytes:
        template: bytes = outcome.encoded.get(self) or self._template(outcome)
        if not details:
            return template % ()
        try:
            return template % tuple(map(self._detail, details))
        except UnicodeEncodeError:
            return template % tuple(self._detail(text.encode(errors="backslashreplace").decode()) for text in details)

    def head(self, status: Status) -> bytes:
        """What comes before the entries."""
        return self._heads[status] % ()

    def parts(self, entry: OutcomeEntry) -> list[bytes] | None:
        """The bytes before, between and after the entry's details; None if it is not kept."""
        if not entry.is_kept(self._options.results):
            return None
        parts = [b""]
        for token in re.split(b"(%.)", self._entry(entry)):
            if token == b"%b":
                parts.append(b"")
            else:
                parts[-1] += b"%" if token == b"%%" else token
        return parts

    def _template(self, outcome: Outcome) -> bytes:
        _reject_if_too_many(outcome, self._options)
        pieces = [entry.encoded.get(self) or self._piece(entry) for entry in outcome.entries]
        template = outcome.encoded[self] = self._heads[outcome.status] + self._entries(pieces)
        return template

    def _piece(self, entry: OutcomeEntry) -> bytes:
        is_kept = entry.is_kept(self._options.results)
        piece = entry.encoded[self] = self._entry(entry) if is_kept else _SWALLOWED * len(entry.details)
        return piece

    @abstractmethod
    def _head(self, status: Status, name: str, version: str) -> bytes: ...

    @abstractmethod
    def _entry(self, entry: OutcomeEntry) -> bytes: ...

    @abstractmethod
    def _entries(self, pieces: list[bytes]) -> bytes: ...


class _JsonEntries(ResultEncoder):
    """The list of entries alone."""

    _detail = staticmethod(exact.encode)

    def _head(self, status: Status, name: str, version: str) -> bytes:
        return b""

    def _entry(self, entry: OutcomeEntry) -> bytes:
        members = entry.with_texts(iter(entry.details)).as_dict()
        return b",{%b}" % b",".join(
            b'"%b":%b' % (name.encode(), b"%b" if name in entry.details else _literal(exact.encode(value)))
            for name, value in members.items()
        )

    def _entries(self, pieces: list[bytes]) -> bytes:
        return b"[%b]" % b"".join(pieces).replace(b",", b"", 1)


class _NestedJson(_JsonEntries):
    layout = "nested_json"

    def _head(self, status: Status, name: str, version: str) -> bytes:
        texts = map(exact.encode, (self._options.result_field, status.value, name, version))
        return b',%b:{"status":%b,"ruleset":%b,"version":%b,"results":' % tuple(texts)

    def _entries(self, pieces: list[bytes]) -> bytes:
        return super()._entries(pieces) + b"}}"


class _FlatJson(_JsonEntries):
    layout = "flat_json"

    def _head(self, status: Status, name: str, version: str) -> bytes:
        members = zip(flat_names(self._options.result_field), (status.value, name, version, ""), strict=True)
        return b"," + exact.encode(dict(members))[1:-2]

    def _entry(self, entry: OutcomeEntry) -> bytes:
        return _within_text(super()._entry(entry))

    def _entries(self, pieces: list[bytes]) -> bytes:
        return super()._entries(pieces) + b'"}'

    @staticmethod
    def _detail(text: str) -> bytes:
        return _within_text(exact.encode(text))


class _NestedAvro(ResultEncoder):
    layout = "nested_avro"
    _detail = staticmethod(write_text)

    def _head(self, status: Status, name: str, version: str) -> bytes:
        return PRESENT + write_text(status) + write_text(name) + write_text(version)

    def _entry(self, entry: OutcomeEntry) -> bytes:
        details = [name for name in ("message", "error", "was") if name in entry.details]
        assert tuple(details) == entry.details, "holes are filled in the order of the schema"
        start = write_text(entry.rule) + write_text(entry.path) + write_text(entry.status)
        holes = b"".join(PRESENT + b"%b" if name in details else NULL for name in ("message", "error", "was"))
        row = NULL if entry.row is None else PRESENT + write_long(entry.row)
        reason = NULL if entry.reason is None else PRESENT + write_text(entry.reason)
        counted = NULL if entry.counted else PRESENT + b"\0"
        shadow = PRESENT + b"\1" if entry.shadow else NULL if self._has_shadow_rules else b""
        return _literal(start) + holes + _literal(row + reason + counted + shadow)

    def _entries(self, pieces: list[bytes]) -> bytes:
        count = len(pieces)
        if self._options.results != "all":
            count = sum(bool(piece) and not piece.startswith(_SWALLOWED) for piece in pieces)
        return (_literal(write_long(count)) if count else b"") + b"".join(pieces) + b"\0"


class _FlatAvro(_JsonEntries):
    layout = "flat_avro"

    def __init__(self, ruleset: RuleSet, options: RecordOptions) -> None:
        super().__init__(ruleset, options)
        self._columns = {
            status: b"".join(PRESENT + write_text(text) for text in (status, ruleset.name, ruleset.version)) + PRESENT
            for status in Status
        }

    def encode(self, outcome: Outcome, details: Sequence[str]) -> bytes:
        return self._columns[outcome.status] + write_bytes(super().encode(outcome, details))

    def head(self, status: Status) -> bytes:
        return self._columns[status]


class _FlatProtobuf(_JsonEntries):
    def __init__(self, ruleset: RuleSet, options: RecordOptions, numbers: Sequence[int]) -> None:
        super().__init__(ruleset, options)
        self._columns = {status: _protobuf_head(status, ruleset, numbers) for status in Status}
        self._number = numbers[-1]

    def encode(self, outcome: Outcome, details: Sequence[str]) -> bytes:
        return self._columns[outcome.status] + write_field(self._number, super().encode(outcome, details))


class _NestedProtobuf:
    """A message states its size, so a template cannot serve: the entries that have details are put together anew."""

    _ENTRY_TAG = sized_tag(len(PARTS))

    def __init__(self, ruleset: RuleSet, options: RecordOptions, numbers: Sequence[int]) -> None:
        self._options, self._tag = options, sized_tag(numbers[0])
        self._heads = {status: _protobuf_head(status, ruleset, (1, 2, 3)) for status in Status}

    def encode(self, outcome: Outcome, details: Sequence[str]) -> bytes:
        data, holes = outcome.encoded.get(self) or self._prepare(outcome)
        if holes:
            parts = [data]
            for fixed, texts, following in holes:
                entry = fixed
                for tag, index in texts:
                    text = details[index].encode(errors="backslashreplace")
                    entry += tag + write_varint(len(text)) + text
                parts += self._ENTRY_TAG, write_varint(len(entry)), entry, following
            data = b"".join(parts)
        return self._tag + write_varint(len(data)) + data

    def _prepare(self, outcome: Outcome) -> tuple[bytes, list[tuple[bytes, list[tuple[bytes, int]], bytes]]]:
        """The bytes before the first entry with details; then each such entry, its details, and the bytes after it."""
        _reject_if_too_many(outcome, self._options)
        runs, holes, taken = [[self._heads[outcome.status]]], [], 0
        for entry in outcome.entries:
            if entry.is_kept(self._options.results):
                fixed = entry.encoded.get(self) or self._fixed_part(entry)
                if entry.details:
                    holes.append(
                        (fixed, [(sized_tag(ENTRY_NUMBERS[d]), n) for n, d in enumerate(entry.details, taken)])
                    )
                    runs.append([])
                else:
                    runs[-1].append(write_field(len(PARTS), fixed))
            taken += len(entry.details)
        first, *others = map(b"".join, runs)
        prepared = outcome.encoded[self] = first, [(*hole, run) for hole, run in zip(holes, others, strict=True)]
        return prepared

    def _fixed_part(self, entry: OutcomeEntry) -> bytes:
        members = entry.with_texts(iter(entry.details)).as_dict()
        fields = (
            write_field(ENTRY_NUMBERS[name], value) for name, value in members.items() if name not in entry.details
        )
        data = entry.encoded[self] = b"".join(fields)
        return data


def json_encoder(ruleset: RuleSet, options: RecordOptions) -> ResultEncoder:
    """Returns the end of an object: a comma, the result's members and the closing brace."""
    return (_FlatJson if options.layout == "flat" else _NestedJson)(ruleset, options)


def avro_encoder(ruleset: RuleSet, options: RecordOptions) -> ResultEncoder:
    return (_FlatAvro if options.layout == "flat" else _NestedAvro)(ruleset, options)


def protobuf_encoder(
    ruleset: RuleSet, options: RecordOptions, numbers: Sequence[int]
) -> Callable[[Outcome, Sequence[str]], bytes]:
    """`numbers` are those of the result's fields in the row."""
    return (_FlatProtobuf if options.layout == "flat" else _NestedProtobuf)(ruleset, options, numbers).encode


def _reject_if_too_many(outcome: Outcome, options: RecordOptions) -> None:
    if len(outcome.entries) > (limit := options.limits.results):
        raise BadRecordError(f"the rules give it {len(outcome.entries)} results, over {limit} (limits.results)")


def _protobuf_head(status: Status, ruleset: RuleSet, numbers: Sequence[int]) -> bytes:
    return b"".join(map(write_field, numbers, (status, ruleset.name, ruleset.version)))


def _literal(data: bytes) -> bytes:
    return data.replace(b"%", b"%%")


def _within_text(document: bytes) -> bytes:
    """Compact JSON has no control characters, so only two need escaping."""
    return document.replace(b"\\", b"\\\\").replace(b'"', b'\\"')

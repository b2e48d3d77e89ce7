"""Encoding results.

An outcome's bytes are made once, as a template with a `%b` for each detail, and kept on the outcome. Entries keep
their own, so an outcome that was never seen before costs one join.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from rulestream.codecs.avro.binary import NULL, PRESENT, write_bytes, write_long, write_text
from rulestream.codecs.json import exact
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.result_schemas import flat_names
from rulestream.errors import BadRecordError
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.rules.ruleset import RuleSet

_SWALLOWED = b"%.0b"  # takes a detail of an entry that is not kept, and writes nothing


class ResultEncoder(ABC):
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

    def _template(self, outcome: Outcome) -> bytes:
        if len(outcome.entries) > (limit := self._options.limits.results):
            raise BadRecordError(f"the rules give it {len(outcome.entries)} results, over {limit} (limits.results)")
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
    def _head(self, status: Status, name: str, version: str) -> bytes:
        texts = map(exact.encode, (self._options.result_field, status.value, name, version))
        return b',%b:{"status":%b,"ruleset":%b,"version":%b,"results":' % tuple(texts)

    def _entries(self, pieces: list[bytes]) -> bytes:
        return super()._entries(pieces) + b"}}"


class _FlatJson(_JsonEntries):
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
    def __init__(self, ruleset: RuleSet, options: RecordOptions) -> None:
        super().__init__(ruleset, options)
        self._columns = {
            status: b"".join(PRESENT + write_text(text) for text in (status, ruleset.name, ruleset.version)) + PRESENT
            for status in Status
        }

    def encode(self, outcome: Outcome, details: Sequence[str]) -> bytes:
        return self._columns[outcome.status] + write_bytes(super().encode(outcome, details))


def json_encoder(ruleset: RuleSet, options: RecordOptions) -> ResultEncoder:
    """Returns the end of an object: a comma, the result's members and the closing brace."""
    return (_FlatJson if options.layout == "flat" else _NestedJson)(ruleset, options)


def avro_encoder(ruleset: RuleSet, options: RecordOptions) -> ResultEncoder:
    return (_FlatAvro if options.layout == "flat" else _NestedAvro)(ruleset, options)


def _literal(data: bytes) -> bytes:
    return data.replace(b"%", b"%%")


def _within_text(document: bytes) -> bytes:
    """Compact JSON has no control characters, so only two need escaping."""
    return document.replace(b"\\", b"\\\\").replace(b'"', b'\\"')

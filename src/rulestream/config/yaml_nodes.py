"""Parses YAML 1.2 into nodes that keep their positions, and rejects what would silently mean something else."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from rulestream.config.diagnostics import Diagnostic, InvalidFileError, SourceFile
from rulestream.expr.numbers import number_from_text, without_trailing_zeros
from rulestream.expr.values import to_text

MAX_VALUES = 1_000_000
MAX_DEPTH = 100
MAX_COPIED_CHARACTERS = 4_000_000
"""The text that a file's aliases may repeat, and likewise what a rule set's templates may expand to."""

_WORDS = {
    form: value
    for word, value in {"null": None, "~": None, "true": True, "false": False}.items()
    for form in (word, word.title(), word.upper())
}
_MISLEADING_SCALARS = {
    r"[+-]?0[0-9]+(\.[0-9]*)?": "a number would lose its leading zero; put it in quotes, or drop the zero",
    r"0x[0-9a-fA-F]+|0o[0-7]+": "YAML would read this as a number in another base; put it in quotes",
    r"[+-]?\.(inf|Inf|INF|nan|NaN|NAN)": "this is not a finite number; put it in quotes if it is text",
}
_PASTED = {
    r"^ *(?:- +)*(?:-|[\w.-]+: *)?(\xa0)": "this is a no-break space (U+00A0), as web pages have; type a plain space",
    r"^(```)": "this line is Markdown's fence around code; remove it",
}
_BOUND = r"[-+]?\.?\w+(?:[-+.:]\w+)*+"
_RANGE = re.compile(rf"{_BOUND}\s*\.\.\s*(?:{_BOUND})?|\.\.\s*{_BOUND}")
_RANGE_AS_LIST = "YAML reads this range as a list; put it in quotes"
_COMMENT_IN_MESSAGE = re.compile(r"[ \t]+#\{")


@dataclass(frozen=True, eq=False)
class Node:
    value: Any
    """A scalar, a list of nodes, or a dict from text to nodes."""
    source: SourceFile
    start: int
    end: int
    key: "Node | None" = None
    note: str = ""
    """Added to diagnostics, where the position alone would not explain where the value came from."""
    is_mangled: bool = False
    """Whether YAML read something other than was meant, which has been reported already."""

    @property
    def line(self) -> int:
        return self.source.line_of(self.start)

    def __getitem__(self, key: str) -> "Node":
        member: Node = self.value[key]
        return member

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: member.plain() for key, member in self.value.items()}
        return [member.plain() for member in self.value] if isinstance(self.value, list) else self.value

    def walk(self) -> Iterator[tuple["Node", int]]:
        """This node and all beneath it, keys included, each with its depth."""
        pending = [(self, 0)]
        while pending:
            yield (found := pending.pop())
            node, depth = found
            if isinstance(node.value, dict):
                pending += [(part, depth + 1) for each in node.value.values() for part in (each, each.key) if part]
            elif isinstance(node.value, list):
                pending += [(member, depth + 1) for member in node.value]

    def child(self, step: str | int) -> "Node | None":
        if isinstance(self.value, list) and isinstance(step, int) and step < len(self.value):
            return self.value[step]  # type: ignore[no-any-return]
        return self.value.get(step) if isinstance(self.value, dict) else None

    def diagnostic(self, message: str, offset: int | None = None) -> Diagnostic:
        """At this value, or at an offset within its text."""
        position = self.start if offset is None else self._position_of(offset)
        return self.source.diagnostic(position, message + self.note)

    def _position_of(self, offset: int) -> int:
        """Quotes, escapes and folded lines only add to the source, so the text's characters appear there in order."""
        text, position = self.source.text, self.start
        if text.startswith(("'", '"'), position):
            position += 1
        elif text.startswith(("|", ">"), position):
            position = text.find("\n", position) + 1
        found = position
        for character in f"{self.value}"[: offset + 1]:
            if not character.isspace():
                found = text.find(character, position, self.end)
                if found < 0:
                    return self.start
                position = found + 1
        return found if offset < len(f"{self.value}") else position


def parse_yaml(source: SourceFile, diagnostics: list[Diagnostic], expand: Callable[[str], str] | None = None) -> Node:
    """Adds recoverable errors to `diagnostics`, and raises InvalidFileError for the others."""
    if pasted := [
        source.diagnostic(found.start(1), hint)
        for pattern, hint in _PASTED.items()
        for found in re.finditer(pattern, source.text, re.MULTILINE)
    ]:
        raise InvalidFileError(pasted[:10])
    try:
        return _TreeBuilder(source, diagnostics, expand).document()
    except MarkedYAMLError as error:
        raise InvalidFileError([*diagnostics, _syntax_diagnostic(source, error)]) from None
    except ReaderError as error:
        diagnostic = source.diagnostic(error.position, "YAML does not allow this control character; remove it")
        raise InvalidFileError([diagnostic]) from None


def _syntax_diagnostic(source: SourceFile, error: Any) -> Diagnostic:
    # After `[1..5)`, YAML looks for the closing bracket and gives up only lines later.
    if "flow sequence" in (error.context or "") and _RANGE.match(source.text, error.context_mark.index + 1):
        return source.diagnostic(error.context_mark.index, _RANGE_AS_LIST)
    position = (error.problem_mark or error.context_mark).index
    diagnostic = source.diagnostic(position, "")
    if "\t" in diagnostic.excerpt[: diagnostic.column]:
        hint = "use spaces, not tabs"
    elif "double-quoted" in (error.context or ""):
        hint = "between double quotes a backslash is written \\\\; single quotes keep it as typed"
    elif re.search(r":\s.*[\[\]{}*&!|>%@`'\":,?]|flow|alias|block scalar", f"{diagnostic.excerpt}\n{error.context}"):
        hint = "put the whole value in quotes if it holds [ ] { } , : or starts with a sign or a quote"
    else:
        hint = "check the indentation"
    return replace(diagnostic, message=f"this is not valid YAML ({error.problem}); {hint}")


class _TreeBuilder:
    def __init__(self, source: SourceFile, diagnostics: list[Diagnostic], expand: Callable[[str], str] | None) -> None:
        self._source = source
        self._diagnostics = diagnostics
        self._expand = expand
        self._events: Iterator[Any] = YAML(typ="safe", pure=True).parse(source.text)
        self._anchors: dict[str, tuple[Node, int, int]] = {}  # each with its size and height
        self._size = 0
        self._deepest = 0
        self._copied = 0

    def document(self) -> Node:
        next(self._events)
        if not isinstance(next(self._events), events.DocumentStartEvent):
            raise self._fatal(0, "the file is empty")
        root = self._node(next(self._events), depth=0, in_flow=False)
        next(self._events)
        if isinstance(event := next(self._events), events.DocumentStartEvent):
            raise self._fatal(event.start_mark.index, "a file holds one YAML document; move this one to its own")
        return root

    def _node(self, event: Any, depth: int, in_flow: bool, is_key: bool = False) -> Node:
        start = event.start_mark.index
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fatal(start, f"no &{event.anchor} comes before this; put text that starts with * in quotes")
            node, size, height = self._anchors[event.anchor]
            self._count(start, size, depth + height)
            self._copied += sum(len(each.value) for each, _ in node.walk() if isinstance(each.value, str))
            if self._copied > MAX_COPIED_CHARACTERS:
                raise self._fatal(start, f"the file's aliases repeat over {MAX_COPIED_CHARACTERS:,} characters")
            return node
        size_before, deepest_before, self._deepest = self._size, self._deepest, 0
        diagnostics_before = len(self._diagnostics)
        self._count(start, 1, depth)
        if event.tag is not None:
            self._report(start, "YAML reads ! as a tag and drops it; write `not`, or put the whole value in quotes")
        if isinstance(event, events.ScalarEvent):
            value = self._scalar(event, in_flow, is_key)
        elif isinstance(event, events.SequenceStartEvent):
            value = self._sequence(event, depth + 1)
        else:
            value = self._mapping(event, depth + 1)
        node = Node(
            value, self._source, start, event.end_mark.index, is_mangled=len(self._diagnostics) > diagnostics_before
        )
        if event.anchor:
            self._anchors[event.anchor] = node, self._size - size_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _sequence(self, opening: Any, depth: int) -> list[Node]:
        members = []
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            members.append(self._node(event, depth, opening.flow_style))
        if opening.flow_style and any(_RANGE.fullmatch(self._source.text, one.start, one.end) for one in members):
            self._report(opening.start_mark.index, _RANGE_AS_LIST)
        return members

    def _mapping(self, opening: Any, depth: int) -> dict[str, Node]:
        members: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            key = self._node(event, depth, opening.flow_style, is_key=True)
            if isinstance(key.value, list | dict):
                raise self._fatal(key.start, "a key has to be text; put it in quotes")
            event = next(self._events)
            if opening.flow_style and _is_empty(event) and ":" not in self._source.text[key.end : key.end + 1]:
                self._report(key.start, "within { } a comma or a brace ends a value; put the whole value in quotes")
                continue
            value = self._node(event, depth, opening.flow_style) if not _is_empty(event) else self._empty(key)
            name = _key_text(key.value)
            if name == "<<":
                merged = self._merged(value) | merged
            elif name in members:
                self._report(key.start, f"the key {name} is repeated; remove or rename one")
            else:
                members[name] = replace(value, key=key)
        return merged | members

    def _merged(self, node: Node) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        for mapping in node.value if isinstance(node.value, list) else [node]:
            if not isinstance(mapping.value, dict):
                raise self._fatal(mapping.start, "<< merges only mappings")
            merged = mapping.value | merged
        return merged

    def _empty(self, key: Node) -> Node:
        cut_off = _COMMENT_IN_MESSAGE.match(self._source.text, key.end + 1)
        hint = "put text that starts with # in quotes" if cut_off else "give it one, write null, or remove the key"
        self._report(key.start, f"{key.value} has no value; {hint}")
        return replace(key, value=None)

    def _scalar(self, event: Any, in_flow: bool, is_key: bool) -> Any:
        text, start = event.value, event.start_mark.index
        if not event.style:
            self._check_unquoted(event, in_flow and not is_key)
            if text in _WORDS:
                return _WORDS[text]
            if (number := number_from_text(text)) is not None:
                return number
        elif event.style in "|>" and not text.strip():
            self._report(start, f"YAML reads {event.style} as the start of a block of text, here empty; use quotes")
        try:
            # An emoji escaped as in JSON arrives as two halves.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16")
            return self._expand(text) if self._expand and not is_key else text
        except UnicodeError:
            self._report(start, "this text holds half of a surrogate pair; write the character itself")
        except ValueError as error:
            self._report(start, str(error))
        return text.encode(errors="replace").decode()

    def _check_unquoted(self, event: Any, in_flow: bool) -> None:
        text, start, end = event.value, event.start_mark.index, event.end_mark.index
        if not text:
            self._report(start, "a value is missing here; give one, or write null")
        elif cut := _COMMENT_IN_MESSAGE.match(self._source.text, end):
            self._report(cut.end() - 2, "YAML reads the rest of this line as a comment; put the whole text in quotes")
        elif in_flow and text.count("(") > text.count(")") and self._source.text.startswith(",", end):
            self._report(start, "within { } or [ ] a comma ends a value; put the whole value in quotes")
        for pattern, message in _MISLEADING_SCALARS.items():
            if re.fullmatch(pattern, text):
                self._report(start, message)

    def _count(self, position: int, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if self._size > MAX_VALUES:
            raise self._fatal(position, f"with its aliases expanded, the file has over {MAX_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise self._fatal(position, f"the file is nested over {MAX_DEPTH} levels deep")

    def _report(self, position: int, message: str) -> None:
        self._diagnostics.append(self._source.diagnostic(position, message))

    def _fatal(self, position: int, message: str) -> InvalidFileError:
        return InvalidFileError([*self._diagnostics, self._source.diagnostic(position, message)])


def _is_empty(event: Any) -> bool:
    return isinstance(event, events.ScalarEvent) and not (event.value or event.style or event.tag)


def _key_text(key: Any) -> str:
    return to_text(without_trailing_zeros(key) if isinstance(key, Decimal) else key)

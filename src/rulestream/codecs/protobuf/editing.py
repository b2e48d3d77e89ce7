"""Edits a schema's `.proto` text to say what its derived descriptor says. Its comments and options stay as written."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto

from rulestream.codecs.protobuf.descriptors import for_protoc, from_protoc
from rulestream.codecs.protobuf.schema import FIELD_META

_Path: TypeAlias = tuple[int, ...]
"""To a declaration, as protoc's source info has it: field numbers of the descriptors, and positions in their lists."""
_File, _Message, _Field = FileDescriptorProto, DescriptorProto, FieldDescriptorProto
_RESERVATIONS = {"reserved_range": "reserved", "reserved_name": "reserved", "extension_range": "extensions"}
_TAB_WIDTH = 8


def edited(text: str, old: FileDescriptorProto, new: FileDescriptorProto) -> str:
    """`old` is what protoc made of the text."""
    editor = _Editor(for_protoc(text).encode(), old)
    if imports := new.dependency[len(old.dependency) :]:
        heads: list[_Path] = [
            (_File.SYNTAX_FIELD_NUMBER,),
            (_File.PACKAGE_FIELD_NUMBER,),
            (_File.EDITION_FIELD_NUMBER,),
        ]
        heads += [(_File.DEPENDENCY_FIELD_NUMBER, number) for number in range(len(old.dependency))]
        end = max((end for path in heads for _, end in editor.spans(path)), default=0)
        editor.edits.append((end, end, "".join(f'\nimport "{name}";' for name in imports) + "\n"))
    for number, pair in enumerate(zip(old.message_type, new.message_type, strict=True)):
        editor.message((_File.MESSAGE_TYPE_FIELD_NUMBER, number), *pair)
    return from_protoc(editor.result().decode())


class _Editor:
    def __init__(self, text: bytes, file: FileDescriptorProto) -> None:
        self.edits: list[tuple[int, int, str]] = []
        self._text, self._file = text, file
        self._lines = text.split(b"\n")
        self._spans: dict[_Path, list[Sequence[int]]] = {}
        for location in file.source_code_info.location:
            self._spans.setdefault(tuple(location.path), []).append(location.span)

    def spans(self, path: _Path) -> Iterator[tuple[int, int]]:
        for first_line, first_column, *last_line, last_column in self._spans.get(path, ()):
            yield self._offset(first_line, first_column), self._offset(max([first_line, *last_line]), last_column)

    def message(self, path: _Path, old: DescriptorProto, new: DescriptorProto) -> None:
        if old == new:
            return
        kept = {field.name: field for field in new.field}
        for number, field in enumerate(old.field):
            at, now = (*path, _Message.FIELD_FIELD_NUMBER, number), kept.get(field.name)
            if now is None or (now.number, now.type, now.type_name) != (field.number, field.type, field.type_name):
                self._replace(at, "")
            elif kept.pop(field.name).label != field.label:
                self._replace((*at, _Field.LABEL_FIELD_NUMBER), "optional")
        for number, pair in enumerate(zip(old.nested_type, new.nested_type, strict=False)):
            self.message((*path, _Message.NESTED_TYPE_FIELD_NUMBER, number), *pair)
        lines = [*map(self._field, kept.values()), *self._reservations(path, old, new)]
        lines += [line for nested in new.nested_type[len(old.nested_type) :] for line in self._message(nested)]
        for _, end in self.spans(path) if lines else ():
            indent = " " * len(path)
            self.edits.append((end - 1, end - 1, "".join(f"\n{indent}{line}" for line in lines) + f"\n{indent[2:]}"))

    def result(self) -> bytes:
        text = self._text
        for start, end, replacement in sorted(self.edits, reverse=True):
            text = text[:start] + replacement.encode() + text[end:]
        return text

    def _replace(self, path: _Path, replacement: str) -> None:
        self.edits += [(*span, replacement) for span in self.spans(path)]

    def _reservations(self, path: _Path, old: DescriptorProto, new: DescriptorProto) -> Iterator[str]:
        """Where a new field took a number or a name out of them, all the statements of that kind are replaced."""
        for kind, word in _RESERVATIONS.items():
            if getattr(old, kind) != (values := getattr(new, kind)):
                self._replace((*path, _Message.DESCRIPTOR.fields_by_name[kind].number), "")
                yield from (f"{word} {self._reserved(each)};" for each in values)

    def _reserved(self, value: Any) -> str:
        if isinstance(value, str):
            return value if self._file.syntax == "editions" else f'"{value}"'
        return f"{value.start} to {value.end - 1}"

    def _message(self, message: DescriptorProto) -> Iterator[str]:
        yield f"message {message.name} {{"
        yield from (f"  {self._field(field)}" for field in message.field)
        yield from (f"  {line}" for nested in message.nested_type for line in self._message(nested))
        yield "}"

    def _field(self, field: FieldDescriptorProto) -> str:
        is_optional = field.proto3_optional or self._file.syntax in ("", "proto2")
        label = "repeated " if field.label == _Field.LABEL_REPEATED else "optional " if is_optional else ""
        options = [f'json_name = "{field.json_name}"'] if "_" in field.name else []
        if field.options.HasField("features"):
            options.append("features.field_presence = EXPLICIT")
        if parameters := sorted(field.options.Extensions[FIELD_META].params.items()):
            pairs = ", ".join(f'{{key: "{key}", value: "{value}"}}' for key, value in parameters)
            options.append(f"(confluent.field_meta) = {{params: [{pairs}]}}")
        of = field.type_name or _Field.Type.Name(field.type).removeprefix("TYPE_").lower()
        return f"{label}{of} {field.name} = {field.number}" + (f" [{', '.join(options)}];" if options else ";")

    def _offset(self, line: int, column: int) -> int:
        """protoc counts bytes, and a tab as far as the next stop."""
        offset, reached = sum(map(len, self._lines[:line])) + line, 0
        while reached < column:
            reached += _TAB_WIDTH - reached % _TAB_WIDTH if self._text[offset] == ord("\t") else 1
            offset += 1
        return offset

"""Turns a registry's Protobuf schema, in `.proto` text or as a descriptor in base64, into file descriptors."""

import base64
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from rulestream.codecs.base import UnsupportedFormatError
from rulestream.codecs.protobuf.wire import is_descriptor

Files = dict[str, FileDescriptorProto]

MAIN_FILE = "default"
"""What Confluent's clients call the file of the schema itself."""

_BUILT_IN = re.compile(r"(?:google/(?:protobuf|type)|confluent(?:/types?)?)/\w+\.proto")
"""Schemas import these without a reference."""
_FILE_NAME = re.compile(r"\w[\w.+ -]*(?:/\w[\w.+ -]*)*")
# Confluent's registry writes this option out, and protoc forbids that. An option that nobody uses stands in for it.
_MAP_ENTRY, _STAND_IN = re.compile(r"(?<=option )map_entry\b"), "no_standard_descriptor_accessor"
_COMPILE_SECONDS = 60


def parse_files(text: str, imports: Mapping[str, str]) -> Files:
    """The schema's own file and all that it imports, by name. Raises UnsupportedFormatError."""
    texts = {name: each for name, each in imports.items() if not _built_in(name)} | {MAIN_FILE: text}
    files = {name: _decoded(name, each) for name, each in texts.items() if is_descriptor(each)}
    sources = {name: each for name, each in texts.items() if name not in files}
    wanted = [name for each in sources.values() for name in _BUILT_IN.findall(each)]
    add_built_in(files, [*wanted, *(name for file in files.values() for name in file.dependency)])
    return files | _compiled(sources, files) if sources else files


def add_built_in(files: Files, names: Iterable[str]) -> None:
    for name in names:
        if name not in files and (file := _built_in(name)):
            files[name] = file
            add_built_in(files, file.dependency)


def pool_of(files: Files) -> DescriptorPool:
    """Raises UnsupportedFormatError."""
    pool, added = DescriptorPool(), set[str]()

    def add(name: str) -> None:
        if name not in files:
            raise _invalid(f"it imports {name}, but has no reference of that name")
        if name not in added:
            added.add(name)
            for imported in files[name].dependency:
                add(imported)
            pool.Add(files[name])

    try:
        add(MAIN_FILE)
    except TypeError as error:
        raise _invalid(str(error)) from None
    return pool


def for_protoc(text: str) -> str:
    return _MAP_ENTRY.sub(_STAND_IN, text.removeprefix("\ufeff"))


def from_protoc(text: str) -> str:
    return re.sub(rf"(?<=option ){_STAND_IN}(?= *= *true)", "map_entry", text)


def _built_in(name: str) -> FileDescriptorProto | None:
    if _BUILT_IN.fullmatch(name):
        package = "confluent_kafka.schema_registry." if name.startswith("confluent") else ""
        with suppress(ImportError):
            module = import_module(package + name.removesuffix(".proto").replace("/", ".") + "_pb2")
            return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    return None


def _decoded(name: str, text: str) -> FileDescriptorProto:
    try:
        file = FileDescriptorProto.FromString(base64.b64decode(text))
    except (ValueError, DecodeError):
        raise _invalid("it is neither .proto text nor a descriptor in base64") from None
    file.name = name
    return file


def _compiled(sources: Mapping[str, str], known: Files) -> Files:
    """In a process of its own, since protoc writes its errors to the standard error stream."""
    with TemporaryDirectory() as temporary:
        folder, given, made = (Path(temporary, name) for name in ("sources", "given", "made"))
        for name, text in sources.items():
            if not _FILE_NAME.fullmatch(name):
                raise _invalid(f"its reference {name!r} is not named as a file within a folder")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(for_protoc(text), encoding="utf-8", newline="")
        given.write_bytes(FileDescriptorSet(file=known.values()).SerializeToString())
        options = ["-I.", "--include_source_info", f"--descriptor_set_in={given}", f"--descriptor_set_out={made}"]
        # -P keeps the folder, whose files a schema names, off Python's path.
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *options, *sources]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=_COMPILE_SECONDS, check=False)
        if done.returncode:
            raise _invalid(" ".join(done.stderr.decode(errors="replace").replace(f"{MAIN_FILE}:", "line ").split()))
        files = {file.name: file for file in FileDescriptorSet.FromString(made.read_bytes()).file}
    for file in files.values():
        _restore_map_entries(file.message_type)
    return files


def _restore_map_entries(messages: Iterable[DescriptorProto]) -> None:
    for message in messages:
        if getattr(message.options, _STAND_IN) and message.name.endswith("Entry"):
            message.options.ClearField(_STAND_IN)  # type: ignore[arg-type]
            message.options.map_entry = True
        _restore_map_entries(message.nested_type)


def _invalid(reason: str) -> UnsupportedFormatError:
    return UnsupportedFormatError(f"not a valid Protobuf schema: {reason[:1000]}")

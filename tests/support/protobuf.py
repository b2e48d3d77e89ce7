"""Protobuf as producers and consumers use it, with none of the package's own code."""

import base64
import re
import tempfile
from functools import cache
from importlib import resources
from pathlib import Path

from confluent_kafka.schema_registry.common.protobuf import _init_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_tools import protoc

from tests.support.registry import framed

IMPORTS = {
    "google.protobuf.Timestamp": "google/protobuf/timestamp.proto",
    "google.protobuf.Duration": "google/protobuf/duration.proto",
    r"google.protobuf.(Struct|ListValue|Value)\b": "google/protobuf/struct.proto",
    r"google.protobuf.(?!List)\w+Value": "google/protobuf/wrappers.proto",
    "google.type.Date": "google/type/date.proto",
    "google.type.TimeOfDay": "google/type/timeofday.proto",
    "confluent.type.Decimal": "confluent/type/decimal.proto",
    "confluent.field_meta": "confluent/meta.proto",
}


def proto(body, syntax="proto3", package="shop"):
    """A file's text, with the imports that its well-known types need."""
    imports = "".join(f'import "{file}";\n' for name, file in IMPORTS.items() if re.search(name, body))
    return f'syntax = "{syntax}";\npackage {package};\n{imports}{body}\n'


def new_pool():
    _init_pool(pool := DescriptorPool())
    return pool


@cache
def _built_in():
    pool, files = new_pool(), FileDescriptorSet()
    for name in (*IMPORTS.values(), "google/protobuf/descriptor.proto"):
        pool.FindFileByName(name).CopyToProto(files.file.add())
    return files.SerializeToString()


@cache
def _files(text, imports=()):
    """The text's file comes last."""
    with tempfile.TemporaryDirectory() as folder:
        sources = {**dict(imports), "main.proto": text}
        for file, source in sources.items():
            Path(folder, file).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, file).write_text(source)
        Path(folder, "given").write_bytes(_built_in())
        options = [f"-I{folder}", f"-I{resources.files('grpc_tools') / '_proto'}", f"-o{folder}/made"]
        assert protoc.main(["protoc", *options, f"--descriptor_set_in={folder}/given", *sources]) == 0, text
        return list(FileDescriptorSet.FromString(Path(folder, "made").read_bytes()).file)


def file_of(text, imports=()):
    """From either form of a schema. `imports` are pairs of a file's name and its text."""
    return _files(text, imports)[-1] if "{" in text else FileDescriptorProto.FromString(base64.b64decode(text))


def as_descriptor(text, imports=()):
    return base64.b64encode(file_of(text, imports).SerializeToString()).decode()


@cache
def compiled(text, name="Order", imports=()):
    """The class of a message in the package shop."""
    return class_in(file_of(text, imports), name, _files("", imports)[:-1] if imports else ())


def registered_text(registry, value):
    return registry.schemas[int.from_bytes(value[1:5])]["schema"]


def class_in(file, name="Order", imported=()):
    pool = new_pool()
    for each in (*imported, file):
        pool.Add(each)
    return GetMessageClass(pool.FindMessageTypeByName(f"shop.{name}"))


def publish(registry, text, message, indexes=b"\0", subject="in-value", references=()):
    data = message if isinstance(message, bytes) else message.SerializeToString(deterministic=True)
    return framed(registry.register(subject, text, references, "PROTOBUF"), indexes + data)


def consume(registry, value, name="Order", indexes=b"\0", imports=()):
    assert value[5:].startswith(indexes)
    return compiled(registered_text(registry, value), name, imports).FromString(value[5 + len(indexes) :])

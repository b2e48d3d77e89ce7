"""Puts the corpus's JSON records into Protobuf, under a schema that is inferred from each."""

import base64
from decimal import Decimal

from confluent_kafka.schema_registry.common.protobuf import set_decimal_message
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

from tests.support.protobuf import class_in, consume, publish

_Field = FieldDescriptorProto
_SCALARS = {str: _Field.TYPE_STRING, bool: _Field.TYPE_BOOL, int: _Field.TYPE_INT64}
_DECIMAL = "confluent.type.Decimal"


class NoSuchTypeError(Exception):
    """Protobuf cannot hold these records."""


class InferredSchema:
    def __init__(self, record, *later):
        """In proto2, where any field may be absent. `later` forms of the record only tell more about its types."""
        file = FileDescriptorProto(name="case", package="shop", dependency=["confluent/type/decimal.proto"])
        _describe(file.message_type.add(name="Order"), ".shop.Order", [record], later)
        self._class, self._text = class_in(file), base64.b64encode(file.SerializeToString()).decode()

    def publish(self, registry, record):
        return publish(registry, self._text, _fill(self._class(), record))


def read_back(registry, value):
    """Without the fields that are absent or empty, as `without_nulls` leaves a JSON record."""
    return _plain(consume(registry, value))


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(each) for name, each in value.items() if each is not None and each != []}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def _describe(message, scope, objects, later):
    if not all(isinstance(each, dict) for each in objects):
        raise NoSuchTypeError
    for number, name in enumerate(dict.fromkeys(name for each in objects for name in each), 1):
        values, others = ([each.get(name) for each in part if type(each) is dict] for part in (objects, later))
        is_list = any(isinstance(each, list) for each in values)
        if not (name.isidentifier() and name.isascii()) or (is_list and not all(type(v) is list for v in values)):
            raise NoSuchTypeError
        if is_list:
            values, others = (
                [item for each in part if type(each) is list for item in each] for part in (values, others)
            )
        else:
            values, others = ([each for each in part if each is not None] for part in (values, others))
        field = message.field.add(name=name, number=number)
        field.label = _Field.LABEL_REPEATED if is_list else _Field.LABEL_OPTIONAL
        kinds = {Decimal if type(each) is int and abs(each) >= 2**63 else type(each) for each in values + others} or {
            str
        }
        if kinds == {dict}:
            field.type, field.type_name = _Field.TYPE_MESSAGE, f"{scope}.Of_{name}"
            _describe(message.nested_type.add(name=f"Of_{name}"), field.type_name, values or others, others)
        elif kinds - {int} == {Decimal}:
            field.type, field.type_name = _Field.TYPE_MESSAGE, f".{_DECIMAL}"
        elif len(kinds) == 1 and (kind := kinds.pop()) in _SCALARS:
            field.type = _SCALARS[kind]
        else:
            raise NoSuchTypeError


def _fill(message, value):
    message.SetInParent()
    if message.DESCRIPTOR.full_name == _DECIMAL:
        set_decimal_message(message, Decimal(value))
        return message
    for name, member in value.items():
        field, held = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
        if field.is_repeated:
            for item in member:
                _fill(held.add(), item) if field.message_type else held.append(item)
        elif member is not None:
            _fill(held, member) if field.message_type else setattr(message, name, member)
    return message


def _plain(value):
    if not hasattr(value, "DESCRIPTOR"):
        return value
    if value.DESCRIPTOR.full_name == _DECIMAL:
        return Decimal(f"{int.from_bytes(value.value, signed=True)}e{-value.scale}")
    return {
        field.name: list(map(_plain, held)) if field.is_repeated else _plain(held) for field, held in value.ListFields()
    }

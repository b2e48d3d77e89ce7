"""A YAML file held against a model, with every fault gathered and pointed at."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, RootModel, ValidationError
from pydantic_core import ErrorDetails

from rulestream.config.diagnostics import Fault, FaultyFileError, Source
from rulestream.config.yaml_nodes import Node, parse_yaml
from rulestream.expr.suggest import did_you_mean
from rulestream.io.text import read_text

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "string_type": "text; put it in quotes",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
    "model_attributes_type": "a mapping of keys to values",
}


class StrictModel(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True, defer_build=True
    )


@dataclass
class Document:
    root: Node
    faults: list[Fault] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path, expand: Callable[[str], str] | None = None) -> "Document":
        """`expand` gets every text value; a ValueError from it is a fault at that place."""
        return cls.parse(Source(path, read_text(path)), expand)

    @classmethod
    def parse(cls, source: Source, expand: Callable[[str], str] | None = None) -> "Document":
        faults: list[Fault] = []
        return cls(parse_yaml(source, faults, expand), faults)

    @property
    def path(self) -> Path:
        return self.root.source.file

    @property
    def data(self) -> Any:
        return self.root.plain()

    def validate(self, model: type[Model], at: Sequence[str | int] = ()) -> Model:
        """The document, or the part of it at `at`, as a model. Raises FaultyFileError with every fault so far."""
        node, absent = _descend(self.root, at)
        if absent:
            self.faults.append(node.fault(f"the key {absent[0]} is missing"))
        elif (checked := check(model, node, self.faults)) and not self.faults:
            return checked
        raise FaultyFileError(self.faults)

    def fault(self, at: Sequence[str | int], message: str) -> None:
        self.faults.append(_descend(self.root, at)[0].fault(message))

    def refuse_if_faulty(self) -> None:
        if self.faults:
            raise FaultyFileError(self.faults)


def check(model: type[Model], node: Node, faults: list[Fault]) -> Model | None:
    """Adds the node's faults. Gives the model without the faulty keys if it can, so that checking can go on."""
    data = node.plain()
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    known = {(fault.file, fault.line, fault.column) for fault in faults}
    for error in _without_other_union_branches(node, errors):
        fault = _fault(model, node, error)
        if error["type"] == "missing":
            faults.append(fault)
        elif (fault.file, fault.line, fault.column) not in known:
            known.add((fault.file, fault.line, fault.column))
            faults.append(fault)
    if not isinstance(data, dict):
        return None
    faulty = {error["loc"][0] for error in errors if error["loc"]}
    try:
        return model.model_validate({key: value for key, value in data.items() if key not in faulty})
    except ValidationError:
        return None


def _descend(node: Node, steps: Sequence[str | int]) -> tuple[Node, list[str | int]]:
    """The deepest node on the way, and the steps that led nowhere, such as a union's branch names."""
    absent = []
    for step in steps:
        if child := node.child(step):
            node = child
        else:
            absent.append(step)
    return node, absent


def _without_other_union_branches(root: Node, errors: list[ErrorDetails]) -> Iterator[ErrorDetails]:
    """Where one branch of a union got further into a value, the others' "wrong type" says nothing."""
    for error in errors:
        branch = error["loc"][:-1]
        is_branch = bool(error["loc"]) and _descend(root, error["loc"])[0] is _descend(root, branch)[0]
        outdone = any(len(other["loc"]) > len(branch) + 1 and other["loc"][: len(branch)] == branch for other in errors)
        if error["type"] == "missing" or not (is_branch and outdone):
            yield error


def _fault(model: type[BaseModel], root: Node, error: ErrorDetails) -> Fault:
    node, _ = _descend(root, error["loc"])
    name = node.key.value if node.key else "this"
    match error["type"]:
        case "missing":
            return node.fault(f"the key {error['loc'][-1]} is missing here")
        case "extra_forbidden":
            keys = _keys_at(model, error["loc"][:-1])
            mend = did_you_mean(str(name), keys) or f"; the keys here are {', '.join(keys)}"
            return (node.key or node).fault(f"unknown key {name}{mend}")
        case "value_error" | "assertion_error":
            return node.fault(str(error["ctx"]["error"]))
        case kind if kind in _EXPECTED:
            return node.fault(f"{name} should be {_EXPECTED[kind]}")
    message = error["msg"]
    return node.fault(name + message.removeprefix("Input") if message.startswith("Input") else f"{name}: {message}")


def _keys_at(model: type[BaseModel], steps: Sequence[str | int]) -> list[str]:
    models = list(_models_in(model))
    for step in steps:
        inner = [found for outer in models for found in _models_in(_annotations(outer).get(str(step)))]
        models = inner or models
    return list({key: None for found in models for key in _annotations(found)})


def _annotations(model: type[BaseModel]) -> dict[str, Any]:
    return {info.alias or name: info.annotation for name, info in model.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, RootModel):
        yield from _models_in(annotation.model_fields["root"].annotation)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation

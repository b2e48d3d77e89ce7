"""Validates a YAML file against a model, and collects a diagnostic for every error."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, RootModel, ValidationError
from pydantic_core import ErrorDetails

from rulestream.config.diagnostics import Diagnostic, InvalidFileError, SourceFile
from rulestream.config.yaml_nodes import Node, parse_yaml
from rulestream.errors import SetupError
from rulestream.expr.paths import Path as FieldPath
from rulestream.expr.paths import parse_path
from rulestream.expr.resources import ExternalResource, denial, is_allowed
from rulestream.expr.syntax import ExpressionError
from rulestream.formatting import did_you_mean
from rulestream.io.text import read_text

Model = TypeVar("Model", bound=BaseModel)
T = TypeVar("T")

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
    diagnostics: list[Diagnostic] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path, expand: Callable[[str], str] | None = None) -> "Document":
        """`expand` gets every text value; a ValueError from it is reported at that value."""
        return cls.parse(SourceFile(path, read_text(path)), expand)

    @classmethod
    def parse(cls, source: SourceFile, expand: Callable[[str], str] | None = None) -> "Document":
        diagnostics: list[Diagnostic] = []
        return cls(parse_yaml(source, diagnostics, expand), diagnostics)

    @property
    def path(self) -> Path:
        return self.root.source.file

    @property
    def data(self) -> Any:
        return self.root.plain()

    def validate(self, model: type[Model], at: Sequence[str | int] = ()) -> Model:
        """The document, or the part of it at `at`, as a model. Raises InvalidFileError with all errors so far."""
        node, absent = _descend(self.root, at)
        if absent:
            self.diagnostics.append(node.diagnostic(f"the key {absent[0]} is missing"))
        elif (checked := check(model, node, self.diagnostics)) and not self.diagnostics:
            return checked
        raise InvalidFileError(self.diagnostics)

    def report(self, at: Sequence[str | int], message: str) -> None:
        self.diagnostics.append(_descend(self.root, at)[0].diagnostic(message))

    def raise_if_invalid(self) -> None:
        if self.diagnostics:
            raise InvalidFileError(self.diagnostics)


def check(model: type[Model], node: Node, diagnostics: list[Diagnostic]) -> Model | None:
    """Reports the node's errors. Returns the model without the invalid keys if it can, so that checking goes on."""
    data = node.plain()
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    known = {(diagnostic.file, diagnostic.line, diagnostic.column) for diagnostic in diagnostics}
    for error in _without_other_union_branches(node, errors):
        diagnostic = _diagnostic(model, node, error)
        if error["type"] == "missing":
            diagnostics.append(diagnostic)
        elif (position := (diagnostic.file, diagnostic.line, diagnostic.column)) not in known:
            known.add(position)
            diagnostics.append(diagnostic)
    if not isinstance(data, dict):
        return None
    invalid = {error["loc"][0] for error in errors if error["loc"]}
    try:
        return model.model_validate({key: value for key, value in data.items() if key not in invalid})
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


def _diagnostic(model: type[BaseModel], root: Node, error: ErrorDetails) -> Diagnostic:
    node, _ = _descend(root, error["loc"])
    name = node.key.value if node.key else "this"
    match error["type"]:
        case "missing":
            return node.diagnostic(f"the key {error['loc'][-1]} is missing here")
        case "extra_forbidden":
            keys = _keys_at(model, error["loc"][:-1])
            hint = did_you_mean(str(name), keys) or f"; the keys here are {', '.join(keys)}"
            return (node.key or node).diagnostic(f"unknown key {name}{hint}")
        case "value_error" | "assertion_error":
            return node.diagnostic(str(error["ctx"]["error"]))
        case kind if kind in _EXPECTED:
            return node.diagnostic(f"{name} should be {_EXPECTED[kind]}")
    message = error["msg"]
    return node.diagnostic(
        name + message.removeprefix("Input") if message.startswith("Input") else f"{name}: {message}"
    )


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


@dataclass
class LoadContext:
    """One load of a rule set or a checks file: the files that it has opened, and the errors that it has found."""

    diagnostics: list[Diagnostic] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)

    def report(self, node: Node, message: str) -> None:
        self.diagnostics.append(node.diagnostic(message))

    def check(self, model: type[Model], node: Node) -> Model | None:
        return check(model, node, self.diagnostics)

    def attempt(self, node: Node, work: Callable[[], T]) -> T | None:
        """Returns None if the work fails, and reports why at the node."""
        try:
            return work()
        except ExpressionError as error:
            # What YAML has already mangled would only add noise.
            if not node.is_mangled:
                self.diagnostics += [node.diagnostic(message, offset) for offset, message in error.diagnostics]
        except InvalidFileError as error:
            self.diagnostics += error.diagnostics
        except (ValueError, SetupError) as error:
            self.report(node, str(error))
        return None

    def path(self, node: Node) -> FieldPath | None:
        return self.attempt(node, lambda: parse_path(str(node.value)))

    def file(self, node: Node) -> Path:
        """The file that the node names, which is relative to the node's own. Either slash will do."""
        file = node.source.file.parent / str(node.value).replace("\\", "/")
        if not is_allowed(resource := ExternalResource("file", str(file))):
            raise InvalidFileError([*self.diagnostics, node.diagnostic(denial(resource))])
        self.files.append(file)
        return file


def mapping_at(node: Node, key: str) -> dict[str, Node]:
    """The mapping under a key; empty if there is none, which the model has reported if it matters."""
    child = node.child(key)
    return child.value if child and isinstance(child.value, dict) else {}


def list_at(node: Node, key: str) -> list[Node]:
    """The list under a key, likewise."""
    child = node.child(key)
    return child.value if child and isinstance(child.value, list) else []

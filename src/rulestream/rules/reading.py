"""One load of a rule set: the files that it opens, and the faults that it has found."""

import pathlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from rulestream.config.diagnostics import Fault, FaultyFileError
from rulestream.config.yaml import Model, check
from rulestream.config.yaml_nodes import Node
from rulestream.errors import SetupError
from rulestream.expr.paths import Path, parse_path
from rulestream.expr.reach import Outside, is_within_reach, out_of_reach
from rulestream.expr.syntax import ExpressionError

Result = TypeVar("Result")


@dataclass
class Reading:
    faults: list[Fault] = field(default_factory=list)
    files: list[pathlib.Path] = field(default_factory=list)

    def fault(self, node: Node, message: str) -> None:
        self.faults.append(node.fault(message))

    def check(self, model: type[Model], node: Node) -> Model | None:
        return check(model, node, self.faults)

    def attempt(self, node: Node, work: Callable[[], Result]) -> Result | None:
        """Gives None if the work fails, and notes why at the node."""
        try:
            return work()
        except ExpressionError as error:
            # What YAML has already mangled would only add noise.
            if not node.is_mangled:
                self.faults += [node.fault(message, offset) for offset, message in error.faults]
        except FaultyFileError as error:
            self.faults += error.faults
        except (ValueError, SetupError) as error:
            self.fault(node, str(error))
        return None

    def path(self, node: Node) -> Path | None:
        return self.attempt(node, lambda: parse_path(str(node.value)))

    def file(self, node: Node) -> pathlib.Path:
        """The file that the node names, which is relative to the node's own. Either slash will do."""
        file = node.source.file.parent / str(node.value).replace("\\", "/")
        if not is_within_reach(wanted := Outside("file", str(file))):
            raise FaultyFileError([*self.faults, node.fault(out_of_reach(wanted))])
        self.files.append(file)
        return file


def entries(node: Node, key: str) -> dict[str, Node]:
    """The mapping under a key; empty if there is none, which the model has reported if it matters."""
    child = node.child(key)
    return child.value if child and isinstance(child.value, dict) else {}


def items(node: Node, key: str) -> list[Node]:
    """The list under a key, likewise."""
    child = node.child(key)
    return child.value if child and isinstance(child.value, list) else []

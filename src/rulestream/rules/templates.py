"""Expands templates, keeping the source positions that diagnostics point to."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from rulestream.config.diagnostics import InvalidFileError, SourceFile
from rulestream.config.yaml import mapping_at
from rulestream.config.yaml_nodes import MAX_COPIED_CHARACTERS, MAX_DEPTH, MAX_VALUES, Node
from rulestream.expr.values import to_text
from rulestream.formatting import did_you_mean

_PARAMETER = re.compile(r"(\$?)\$\{([\w-]+)\}")
_TEXT_KEYS = ("when", "test", "set", "fix", "message", "description")
_LIMITS = {
    "repeated rules": 10_000,
    "table rows": 200_000,
    "values from templates": MAX_VALUES,
    "characters from templates": MAX_COPIED_CHARACTERS,
}


@dataclass(frozen=True)
class RuleTemplate:
    name: str
    params: list[str]
    rule: Node


class ExpansionLimits:
    """Counts what one rule set expands to. A short file can stand for any number of rules, so each kind has a limit."""

    def __init__(self) -> None:
        self.is_exceeded = False
        self._counts: Counter[str] = Counter()
        self._places: set[tuple[SourceFile, int]] = set()

    def add(self, what: str, count: int, node: Node) -> None:
        """Raises InvalidFileError, pointing at the node."""
        self._counts[what] += count
        if self._counts[what] > _LIMITS[what]:
            self.is_exceeded = True
            problem = f"with templates and aliases expanded, the rule set has over {_LIMITS[what]:,} {what}"
            raise InvalidFileError([node.diagnostic(f"{problem}; repeat less, or split it")])

    def add_rule(self, node: Node) -> None:
        """Rules that are written out are bounded by their file's length."""
        if (node.source, node.start) in self._places:
            self.add("repeated rules", 1, node)
        self._places.add((node.source, node.start))

    def add_copy(self, node: Node) -> None:
        """Call before a template's rule or an argument is substituted."""
        values = characters = 0
        for each, depth in node.walk():
            if depth > MAX_DEPTH:
                raise InvalidFileError(
                    [node.diagnostic(f"with templates expanded, this is over {MAX_DEPTH} levels deep")]
                )
            values += 1
            characters += 0 if isinstance(each.value, list | dict) else len(str(each.value))
        self.add("values from templates", values, node)
        self.add("characters from templates", characters, node)


def expand(node: Node, templates: Mapping[str, RuleTemplate], limits: ExpansionLimits) -> Node:
    """The rule that a `use` stands for, in which keys beside `use` win. Raises InvalidFileError."""
    used: list[str] = []
    while use := node.child("use"):
        name = str(use.value)
        if name not in templates:
            hint = did_you_mean(name, templates) or "; add it under `templates`, or include its file"
            raise InvalidFileError([use.diagnostic(f"there is no template {name}{hint}")])
        if name in used:
            raise InvalidFileError([use.diagnostic(f"the template {name} uses itself")])
        used.append(name)
        note = f" (in the template {name}, used at {node.source.file.name}:{node.line})"
        limits.add_copy(templates[name].rule)
        rule = _substituted(templates[name].rule, _arguments(node, templates[name]), note, limits)
        own = {key: value for key, value in node.value.items() if key not in ("use", "with")}
        node = replace(node, value=rule.value | own)
    return node


def _arguments(node: Node, template: RuleTemplate) -> dict[str, Node]:
    given = mapping_at(node, "with")
    diagnostics = [
        (argument.key or argument).diagnostic(
            f"{template.name} has no parameter {name}{did_you_mean(name, template.params)}"
        )
        for name, argument in given.items()
        if name not in template.params
    ]
    if missing := [name for name in template.params if name not in given]:
        diagnostics.append(node["use"].diagnostic(f"{template.name} needs {', '.join(missing)} under `with`"))
    if diagnostics:
        raise InvalidFileError(diagnostics)
    return given


def _substituted(node: Node, arguments: Mapping[str, Node], note: str, limits: ExpansionLimits) -> Node:
    value = node.value
    if isinstance(value, list):
        value = [_substituted(member, arguments, note, limits) for member in value]
    elif isinstance(value, dict):
        value = {}
        for member in node.value.values():
            key = replace(member.key, value=_substituted_text(member.key, arguments, limits), note=note)
            value[key.value] = replace(_substituted(member, arguments, note, limits), key=key)
    elif isinstance(value, str):
        alone = _PARAMETER.fullmatch(value)
        argument = arguments.get(alone[2]) if alone and not alone[1] else None
        wants_text = argument and isinstance(argument.value, list) and node.key and node.key.value in _TEXT_KEYS
        if argument and not wants_text:
            limits.add_copy(argument)
            value = argument.value
        else:
            value = _substituted_text(node, arguments, limits)
    return replace(node, value=value, note=note)


def _substituted_text(node: Node, arguments: Mapping[str, Node], limits: ExpansionLimits) -> str:
    def put(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        if found[2] not in arguments:
            hint = did_you_mean(found[2], arguments) or "; list it under `params`, or write $${ for a plain ${"
            raise InvalidFileError([node.diagnostic(f"there is no parameter {found[2]}{hint}", found.start())])
        limits.add_copy(arguments[found[2]])
        # JSON formats a number, a boolean or a list as the expression language does.
        return to_text(arguments[found[2]].plain())

    return _PARAMETER.sub(put, to_text(node.value))

"""Puts a template's parameters in, keeping the places that faults will point to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from rulestream.files.diagnostics import FaultyFileError
from rulestream.files.yaml_nodes import Node
from rulestream.language.suggest import did_you_mean
from rulestream.language.values import to_text
from rulestream.rules.reading import entries

_PARAMETER = re.compile(r"(\$?)\$\{([\w-]+)\}")
_TEXT_KEYS = ("when", "test", "set", "fix", "message", "description")


@dataclass(frozen=True)
class Template:
    name: str
    params: list[str]
    rule: Node


def expand(node: Node, templates: Mapping[str, Template]) -> Node:
    """The rule that a `use` stands for, in which keys beside `use` win. Raises FaultyFileError."""
    used: list[str] = []
    while use := node.child("use"):
        name = str(use.value)
        if name not in templates:
            mend = did_you_mean(name, templates) or "; add it under `templates`, or include its file"
            raise FaultyFileError([use.fault(f"there is no template {name}{mend}")])
        if name in used:
            raise FaultyFileError([use.fault(f"the template {name} uses itself")])
        used.append(name)
        note = f" (in the template {name}, used at {node.source.file.name}:{node.line})"
        rule = _filled(templates[name].rule, _arguments(node, templates[name]), note)
        own = {key: value for key, value in node.value.items() if key not in ("use", "with")}
        node = replace(node, value=rule.value | own)
    return node


def _arguments(node: Node, template: Template) -> dict[str, Node]:
    given = entries(node, "with")
    faults = [
        (argument.key or argument).fault(
            f"{template.name} has no parameter {name}{did_you_mean(name, template.params)}"
        )
        for name, argument in given.items()
        if name not in template.params
    ]
    if missing := [name for name in template.params if name not in given]:
        faults.append(node["use"].fault(f"{template.name} needs {', '.join(missing)} under `with`"))
    if faults:
        raise FaultyFileError(faults)
    return given


def _filled(node: Node, arguments: Mapping[str, Node], note: str) -> Node:
    value = node.value
    if isinstance(value, list):
        value = [_filled(member, arguments, note) for member in value]
    elif isinstance(value, dict):
        value = {}
        for member in node.value.values():
            key = replace(member.key, value=_filled_text(member.key, arguments), note=note)
            value[key.value] = replace(_filled(member, arguments, note), key=key)
    elif isinstance(value, str):
        alone = _PARAMETER.fullmatch(value)
        argument = arguments.get(alone[2]) if alone and not alone[1] else None
        wants_text = argument and isinstance(argument.value, list) and node.key and node.key.value in _TEXT_KEYS
        value = argument.value if argument and not wants_text else _filled_text(node, arguments)
    return replace(node, value=value, note=note)


def _filled_text(node: Node, arguments: Mapping[str, Node]) -> str:
    def put(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        if found[2] not in arguments:
            mend = did_you_mean(found[2], arguments) or "; list it under `params`, or write $${ for a plain ${"
            raise FaultyFileError([node.fault(f"there is no parameter {found[2]}{mend}", found.start())])
        # JSON spells a number, a boolean or a list as the expression language does.
        return to_text(arguments[found[2]].plain())

    return _PARAMETER.sub(put, to_text(node.value))

"""A rule set's `protect`: the paths whose values never leave in clear, and what replaces them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from rulestream.config.yaml import LoadContext, mapping_at
from rulestream.config.yaml_nodes import Node
from rulestream.expr.functions.text import hmac_, secret_named
from rulestream.expr.paths import Path, format_field, parse_pattern
from rulestream.expr.values import EvaluationError
from rulestream.results.redactor import Redactor
from rulestream.rules.model import ProtectionModel
from rulestream.rules.tree import Rule, Write

ENTRY_NAME = "protect"
"""In results, the rule's name for a value that could not be protected as asked."""
BARE_KEY = "_key"
"""In place of a path: a Kafka key that is one value, with no field name."""


@dataclass(frozen=True)
class Protection:
    path: Path
    method: Literal["remove", "hmac", "last"]
    argument: str | int | None
    is_bare_key: bool
    replace: Callable[[str], str] | None = field(compare=False, repr=False)
    """None for `remove`."""
    origin: Node = field(compare=False, repr=False)

    @property
    def name(self) -> str:
        return format_field(self.path)

    @property
    def weakness(self) -> int:
        """How much of a value it leaves. Of several for one place, the lowest counts."""
        return self.argument if isinstance(self.argument, int) else -1 if self.replace else -2


def load_protections(root: Node, context: LoadContext, rules: Iterable[Rule]) -> tuple[Protection, ...]:
    """Returns the strongest first."""
    found = [each for text, node in mapping_at(root, "protect").items() if (each := _protection(text, node, context))]
    for rule in rules if found else ():
        if rule.name == ENTRY_NAME:
            context.report(rule.origin, "results use this name for the errors of `protect`; rename the rule")
    return tuple(sorted(found, key=lambda each: (each.weakness, each.name)))


def _protection(text: str, node: Node, context: LoadContext) -> Protection | None:
    origin, is_bare_key = node.key or node, text == BARE_KEY
    path = context.attempt(origin, lambda: _path(text))
    if node.value == "remove" and not is_bare_key:
        return Protection(path, "remove", None, False, None, origin) if path else None
    if not isinstance(node.value, dict) or len(node.value) != 1:
        choices = "{hmac: VARIABLE} or {last: 4}" if is_bare_key else "remove, {hmac: VARIABLE} or {last: 4}"
        context.report(node, f"{text} takes one of {choices}")
        return None
    model = context.check(ProtectionModel, node)
    if model is None or path is None or not model.model_fields_set:
        return None
    if "last" in node.value:
        return Protection(path, "last", model.last, is_bare_key, partial(_starred, model.last), origin)
    try:
        secret = secret_named(model.hmac)
    except EvaluationError as error:
        context.report(node["hmac"], str(error))
        return None
    return Protection(path, "hmac", model.hmac, is_bare_key, lambda clear: hmac_.body(clear, secret), origin)


def _path(text: str) -> Path:
    path = parse_pattern(text)
    if not path:
        raise ValueError("protect names fields, not the whole record")
    if len(path) > 1 and path[0] in ("_root", "_before", "_key"):
        raise ValueError(f"drop the {path[0]}: a path is protected in the row, in the row before and in the key")
    if path[0] == "_headers":
        raise ValueError("write a header's name without _headers, as if it were a field")
    return path


def _starred(kept: int, text: str) -> str:
    hidden = len(text) - kept if len(text) > kept else len(text)
    return "*" * hidden + text[hidden:]


def exposing_writes(protections: Sequence[Protection], rules: Iterable[Rule]) -> list[tuple[Rule, Write]]:
    """The writes that put something of a protected value where it is neither hashed nor removed.

    Headers count, since they may repeat a field or the key.
    """
    sources = Redactor(each.path for each in protections)
    hidden = Redactor(each.path for each in protections if each.method != "last" and not each.is_bare_key)
    return [
        (rule, write)
        for rule in rules
        for write in rule.writes
        if (sources.taints(write.value) or (sources and "_headers" in write.value.names))
        and not hidden.surely_covers(write.path)
    ]

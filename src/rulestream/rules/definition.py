"""Serializes a rule set as canonical JSON, without its comments or layout. The JSON's hash is its version.

`results/definition.py` reads this JSON back.
"""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rulestream.expr.expression import Expression
from rulestream.expr.lookups import Lookup
from rulestream.expr.paths import Path, format_field, format_path
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import to_json
from rulestream.results.definition import VERSION_LENGTH
from rulestream.rules.protection import BARE_KEY, Protection
from rulestream.rules.tree import (
    DecisionTable,
    History,
    Rule,
    RuleGroup,
    SchemaRule,
    SimpleRule,
    Stage,
    StateSpec,
    TableRow,
    Write,
    walk,
)

FORMAT = 1

_BATCH = 1000


def index(stages: Sequence[Stage], sensitive: Iterable[Path]) -> dict[str, Any]:
    """Returns what consumers of results look up: each rule by its full name, and every path to mask."""
    rules = {
        rule.name: {
            "stage": stage.name,
            "severity": rule.severity,
            "description": rule.description,
            "tags": [*rule.tags],
        }
        for stage in stages
        for rule in walk(stage.rules)
    }
    return {"rules": rules, "sensitive": of_paths(sensitive)}


def of_paths(paths: Iterable[Path]) -> list[str]:
    return sorted(map(format_path, paths))


def of_protections(protections: Sequence[Protection]) -> dict[str, Any]:
    """Names the variable that holds a key, and nothing of the key."""
    listed = [
        [BARE_KEY if each.is_bare_key else format_path(each.path), each.method, each.argument] for each in protections
    ]
    return {"protect": listed} if listed else {}


def of_types(types: Mapping[Path, DeclaredType]) -> dict[str, Any]:
    return {format_path(path): _without_none(dataclasses.asdict(declared)) for path, declared in types.items()}


def of_lookup(lookup: Lookup) -> dict[str, Any]:
    content: dict[str, Any]
    if lookup.topic is None:
        content = {"entries": len(lookup.entries), "digest": _digest_of_entries(lookup)}
    else:
        wait = None if lookup.wait is None else lookup.wait.total_seconds()
        content = {"topic": lookup.topic, "key": lookup.key, "value": lookup.value, "wait": wait}
    return _without_none(content | {"many": lookup.many or None})


def _digest_of_entries(lookup: Lookup) -> str:
    """Returns the `content_hash` of each key with its value's JSON, computed a batch at a time to save memory."""
    keys, hashed = sorted(lookup.entries), hashlib.sha256(b"{")
    for start in range(0, len(keys), _BATCH):
        batch = {key: to_json(lookup.unpacked(lookup.entries[key])) for key in keys[start : start + _BATCH]}
        hashed.update(f"{', ' if start else ''}{json.dumps(batch)[1:-1]}".encode())
    hashed.update(b"}")
    return hashed.hexdigest()[:VERSION_LENGTH]


def of_stage(stage: Stage) -> dict[str, Any]:
    rules = [_of_rule(rule) for rule in stage.rules]
    return _without_none(
        {
            "name": stage.name,
            "description": stage.description,
            "stop_on": stage.stop_on,
            "state": [of_state(spec) for spec in stage.state] or None,
            "rules": rules,
        }
    )


def of_state(spec: StateSpec) -> dict[str, Any]:
    content: dict[str, Any] = {"history" if isinstance(spec, History) else "unique": spec.name}
    for clause in spec.clauses:
        content.setdefault(clause.key, []).append(clause.expression.canonical)
    if isinstance(spec, History) and spec.keep:
        content["keep"] = dict(zip(spec.keep, content["keep"], strict=True))
    return _without_none(content | {"within": spec.within and spec.within.total_seconds()})


def _of_rule(rule: Rule) -> dict[str, Any]:
    content: dict[str, Any] = {
        "name": rule.name,
        "description": rule.description,
        "tags": [*rule.tags] or None,
        "each": rule.each and (format_path if rule.each.from_root else format_field)(rule.each.steps),
        "filters": (rule.each and {str(at): each.canonical for at, each in rule.each.filters.items()}) or None,
        "field": format_field(rule.field) or None,
        "when": _canonical(rule.when),
        "severity": rule.severity,
        "mode": "shadow" if rule.is_shadow else None,
        "message": rule.message and "".join(map(_message_part, rule.message)),
    }
    match rule:
        case SimpleRule():
            on_null = "fail" if rule.null_fails else None
            content |= {
                "test": _canonical(rule.test),
                "on_null": on_null,
                "set": _canonical(rule.set),
                "fix": _canonical(rule.fix),
            }
        case SchemaRule():
            schema = {"digest": rule.schema.digest} if rule.schema else "registry"
            content |= {"conforms": schema, "on_null": "fail" if rule.null_fails else None}
        case RuleGroup():
            content |= {rule.mode: [_of_rule(member) for member in rule.members], "fix": _canonical(rule.fix)}
        case DecisionTable():
            content["table"] = {"hit": rule.hit, "rows": [_of_row(row) for row in rule.rows]}
    return _without_none(content)


def _of_row(row: TableRow) -> dict[str, Any]:
    return {
        "if": [[condition.key.canonical, str(condition.cell)] for condition in row.conditions],
        "then": [[format_path(write.path), _canonical(write)] for write in row.then],
        "status": row.status,
    }


def _message_part(part: str | Expression) -> str:
    return part.replace("{", "{{").replace("}", "}}") if isinstance(part, str) else f"{{{part.canonical}}}"


def _canonical(part: Expression | Write | None) -> str | None:
    return (part.value if isinstance(part, Write) else part).canonical if part else None


def _without_none(content: dict[str, Any]) -> dict[str, Any]:
    """Leaving out what is unset lets later releases add keys without changing any version."""
    return {key: value for key, value in content.items() if value is not None}

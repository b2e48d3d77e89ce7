"""Makes the files for a contract: a rule set for each table, and its checks under `checks/`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from ruamel.yaml.scalarstring import LiteralScalarString

from rulestream.config.diagnostics import Diagnostic, InvalidFileError, SourceFile
from rulestream.config.yaml import Document
from rulestream.expr.paths import format_field
from rulestream.expr.values import to_json
from rulestream.formatting import counted
from rulestream.rules.lint import lint
from rulestream.rules.loader import build_ruleset
from rulestream.tools.contracts.expressions import each_of, reference
from rulestream.tools.contracts.model import Contract, ImportedCheck, ImportedRule, ImportedTable
from rulestream.tools.drafting import inline, to_yaml

_LONGEST_NAME_BYTES = 120


@dataclass(frozen=True)
class Output:
    name: str
    """Relative to the output folder, which it never leaves."""
    text: str
    summary: str


class _Names:
    """Makes names safe and distinct, also for a file system that ignores letter case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, wanted: str) -> str:
        stem = re.sub(r"[^\w-]+", "-", wanted).encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").strip("-")
        name, number = stem or "unnamed", 1
        while name.casefold() in self._taken:
            name = f"{stem or 'unnamed'}-{(number := number + 1)}"
        self._taken.add(name.casefold())
        return name


def files_of(contract: Contract) -> list[Output]:
    """A rule that would not load, or not pass lint, is added to the contract's omissions instead."""
    comment = f"Imported from {to_json(contract.root.source.file.name)} by `rulestream import`."
    rulesets, groups, checks = _Names(), _Names(), _Names()
    outputs = []
    for table in contract.tables:
        name = rulesets.take(table.name)
        text, count = _ruleset(contract, table, name, comment)
        outputs.append(Output(f"{name}.yaml", text, f"{counted(count, 'rule', zero='no')} for {table.full_name}"))
        for schedule in dict.fromkeys(check.subject.schedule for check in table.checks):
            due = list(_checks(table, schedule, name, checks))
            text = to_yaml(_given({"schedule": schedule, "checks": due}), comment)
            outputs.append(Output(f"checks/{groups.take(name)}.yaml", text, counted(len(due), "SQL check")))
    return outputs


def _ruleset(contract: Contract, table: ImportedTable, name: str, comment: str) -> tuple[str, int]:
    """The text, and the number of its rules."""
    head = {
        "ruleset": name,
        "description": table.description,
        "sensitive": inline(list(map(format_field, table.sensitive))),
        "types": {format_field(path): type_ for path, type_ in table.types.items()},
    }
    distinct: dict[object, ImportedRule] = {}
    for rule in table.rules:
        distinct.setdefault((rule.subject.path, rule.subject.severity, rule.test, rule.when, rule.unique), rule)
    names = _Names()
    rules = [(rule, _rule(rule, names.take(_name_of(rule)))) for rule in distinct.values()]
    while True:
        stages = [{"name": "validate", "rules": [data for _, data in rules]}]
        text = to_yaml(_given(head) | {"stages": stages}, comment)
        document = Document.parse(SourceFile(Path(f"{name}.yaml"), text))
        if not (faults := _faults(document)):
            return text, len(rules)
        starts = [node.line for node in document.root["stages"].value[0]["rules"].value]
        faulty = {sum(start <= fault.line for start in starts) - 1: fault for fault in faults}
        if -1 in faulty:
            raise InvalidFileError(faults)
        for position in sorted(faulty, reverse=True):
            contract.omit(rules.pop(position)[0].subject.origin, f"its rule is rejected: {faulty[position].message}")


def _faults(document: Document) -> list[Diagnostic]:
    try:
        return [warning.diagnostic for warning in lint(build_ruleset(document))]
    except InvalidFileError as error:
        return error.diagnostics


def _name_of(demand: ImportedRule | ImportedCheck) -> str:
    steps = [step if isinstance(step, str) else "each" for step in demand.subject.path]
    return demand.subject.name or "-".join([*steps, re.sub(r"(?<=[a-z])(?=[A-Z])", "-", demand.aspect).lower()])


def _rule(rule: ImportedRule, name: str) -> dict[str, Any]:
    subject, element = rule.subject, each_of(rule.subject.path)
    is_own_field = rule.unique == (reference(subject.path),)
    return _given(
        {
            "name": name,
            "description": subject.description,
            "each": format_field(element),
            "field": format_field(subject.path[len(element) :]),
            "when": "" if rule.when == "true" else rule.when,
            "test": rule.test,
            "unique": is_own_field or (rule.unique and {"of": inline(list(rule.unique))}),
            "severity": "" if subject.severity == "FAIL" else subject.severity,
        }
    )


def _checks(table: ImportedTable, schedule: str, prefix: str, names: _Names) -> Iterator[dict[str, Any]]:
    seen = []
    for check in table.checks:
        severity = {} if check.subject.severity == "FAIL" else {"severity": check.subject.severity}
        keys = {key: _query_part(value) for key, value in check.query.items()}
        keys["bounds"] = [inline(_numbers(bound) | severity) for bound in check.bounds]
        if check.subject.schedule == schedule and keys not in seen:
            seen.append(keys)
            name = names.take(f"{prefix}-{_name_of(check)}")
            yield _given({"name": name, "description": check.subject.description}) | keys


def _query_part(value: Any) -> Any:
    is_block = isinstance(value, str) and "\n" in value and value.replace("\n", "").isprintable()
    return LiteralScalarString(f"{value}\n") if is_block else inline(value)


def _numbers(bound: dict[str, Any]) -> dict[str, Any]:
    return {key: _exact(value) if isinstance(value, Decimal) else value for key, value in bound.items()}


def _exact(number: Decimal) -> int | str:
    """A bound takes text as an expression, so a fraction need not become a float."""
    return int(number) if number == int(number) else to_json(number)


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}

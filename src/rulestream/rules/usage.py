"""How rules use a record's fields."""

from collections import defaultdict
from collections.abc import Sequence

from rulestream.expr.analysis import Read, kind_given, reads
from rulestream.expr.paths import EACH, Path
from rulestream.expr.values import Kind
from rulestream.rules.tree import Check, Rule, Write


def reads_of(rule: Rule) -> list[Read]:
    """What its own expressions read from the row or from `_before`."""
    conditions = set(rule.conditions)
    found = [read for part in rule.expressions for read in reads(part, Kind.BOOLEAN if part in conditions else None)]
    return [read for read in found if read.location.origin != "_key"]


def arrays_of(rule: Rule) -> list[Path]:
    return [rule.element[:position] for position, step in enumerate(rule.element) if step is EACH]


def inputs(rules: Sequence[Rule]) -> frozenset[Path]:
    found: set[Path] = set()
    written: set[Path] = set()
    for rule in rules:
        for path in (*arrays_of(rule), *(read.location.path for read in reads_of(rule))):
            if path and not any(path[:length] in written for length in range(1, len(path) + 1)):
                found.add(path)
        written.update(write.path for write in rule.writes)
    return frozenset(found)


def expected_kinds(rules: Sequence[Rule]) -> dict[Path, frozenset[Kind]]:
    """Where a field's own uses tell nothing, it is like a field that it is compared with, or like its `fix`."""
    kinds: defaultdict[Path, set[Kind]] = defaultdict(set)
    all_reads = [read for rule in rules for read in reads_of(rule)]
    for read in all_reads:
        kinds[read.location.path].update([read.expected] if read.expected else [])
    brought = inputs(rules)
    for write in (write for rule in rules for write in rule.writes if write.path not in brought):
        kinds[write.path].update(_kind_written(write))
    pairs = [(read.location.path, read.compared_with.path) for read in all_reads if read.compared_with]
    while learned := {path: kinds[other] for path, other in pairs if kinds[other] and not kinds[path]}:
        kinds.update(learned)
    for fix in (rule.fix for rule in rules if isinstance(rule, Check) and rule.fix):
        kinds[fix.path] = kinds[fix.path] or _kind_written(fix)
    return {path: frozenset(found) for path, found in kinds.items() if found}


def _kind_written(write: Write) -> set[Kind]:
    kind = kind_given(write.value, lambda _: None)
    return {kind} if kind else set()

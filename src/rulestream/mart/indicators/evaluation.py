"""Works out indicators from what the mart holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from sqlalchemy import Connection, func, select

from rulestream.expr.suggest import did_you_mean
from rulestream.mart.grains import ago
from rulestream.mart.indicators.model import Indicator, Limits
from rulestream.mart.read.counts import records_in
from rulestream.mart.read.selection import Selection, total
from rulestream.mart.tables.records import (
    NO_ATTRIBUTE,
    current_counts,
    record_counts,
    rules,
    violation_counts,
)
from rulestream.mart.tables.shared import definitions, scores

Light: TypeAlias = Literal["green", "yellow", "red", "grey"]
Measure: TypeAlias = tuple[float | None, str]
"""A share, or None, and in words what it is made of or why there is none."""

SEPARATOR = " > "


@dataclass(frozen=True)
class Reading:
    name: str
    path: str
    """With the names of those above it."""
    value: float | None
    """From 0 to 1. None, and grey, without data."""
    light: Light
    note: str
    limits: Limits
    indicator: Indicator
    parts: list["Reading"]
    selection: Selection | None = None
    """For a pipeline or a rule: the violations behind it."""

    def walk(self) -> Iterator["Reading"]:
        yield self
        for part in self.parts:
            yield from part.walk()


def evaluate(connection: Connection, indicators: Sequence[Indicator], now: datetime | None = None) -> list[Reading]:
    now = now or datetime.now(UTC)

    def read(indicator: Indicator, above: str, limits: Limits, since: datetime | None) -> Reading:
        path, limits = above + indicator.label, indicator.limits or limits
        since = ago(indicator.window, now) if indicator.window else since
        parts, selection = [read(part, path + SEPARATOR, limits, since) for part in indicator.of], None
        if parts:
            value, note = _mean(parts)
        elif indicator.pipeline:
            selection = Selection(pipeline=indicator.pipeline, rule=indicator.rule, since=since, current=not since)
            value, note = _of_records(connection, selection)
        else:
            value, note = _of_scores(
                connection, "check" if indicator.check else "profile", indicator.check or indicator.profile, since
            )
        return Reading(indicator.label, path, value, _light(value, limits), note, limits, indicator, parts, selection)

    return [read(indicator, "", Limits(), None) for indicator in indicators]


def _light(value: float | None, limits: Limits) -> Light:
    if value is None:
        return "grey"
    # A mean that is exactly on a limit may come out a hair below it.
    value = round(value, 12)
    return "green" if value >= limits.green else "yellow" if value >= limits.yellow else "red"


def _mean(parts: list[Reading]) -> Measure:
    known = [(part.value, part.indicator.weight) for part in parts if part.value is not None]
    note = "" if len(known) == len(parts) else f"no data for {len(parts) - len(known)} of {len(parts)} parts"
    return (
        sum(value * weight for value, weight in known) / sum(weight for _, weight in known) if known else None
    ), note


def _of_records(connection: Connection, selection: Selection) -> Measure:
    tally, things = records_in(connection, selection), "keys" if selection.current else "records"
    if not tally.checked:
        return None, "no keys yet; records without keys need a `window`" if selection.current else "no records"
    bad = tally.failed
    if selection.rule:
        names = _rules_of(connection, selection)
        if selection.rule not in names:
            return None, f"the pipeline has no rule {selection.rule}{did_you_mean(selection.rule, names)}"
        table = current_counts if selection.current else violation_counts
        query = select(total(table.c.records)).where(table.c.attribute == NO_ATTRIBUTE, selection.where(table))
        bad = min(connection.execute(query).scalar_one(), tally.checked)
    return (
        1 - bad / tally.checked,
        f"{bad:,} of {tally.checked:,} {things} {'violate it' if selection.rule else 'fail'}",
    )


def _rules_of(connection: Connection, selection: Selection) -> set[str]:
    """In every version that the pipeline has used, so that a misspelt name does not show green."""
    used = select(record_counts.c.definition_id).where(Selection(pipeline=selection.pipeline).where(record_counts))
    rulesets = select(definitions.c.name).where(definitions.c.id.in_(used))
    return set(connection.scalars(select(rules.c.name).where(rules.c.ruleset.in_(rulesets))))


def _of_scores(connection: Connection, kind: str, name: str | None, since: datetime | None) -> Measure:
    runs = select(scores).filter_by(kind=kind, name=name)
    runs = runs.where(scores.c.time >= since) if since else runs
    latest = connection.execute(runs.order_by(scores.c.time.desc()).limit(1)).first()
    if latest is None:
        return None, "it has not run" + " within the window" * bool(since)
    good, whole, over = latest.good, latest.total, "in the latest run"
    if latest.incremental:
        sums = runs.with_only_columns(func.sum(scores.c.good), func.sum(scores.c.total), func.count())
        good, whole, count = connection.execute(sums.where(scores.c.incremental)).one()
        over = f"over {count:,} run{'s' * (count != 1)}"
    if whole <= 0:
        return None, f"nothing to judge {over}"
    return min(max(good / whole, 0), 1), f"{good:,.10g} of {whole:,.10g} good {over}"

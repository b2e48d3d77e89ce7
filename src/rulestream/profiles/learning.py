"""Learns a source's profiles, and compares a source with them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

from rulestream.errors import SetupError
from rulestream.expr.paths import Path, parse_path
from rulestream.profiles.drift.detector import DriftDetector, DriftOptions
from rulestream.profiles.drift.report import DriftReport, TableReport
from rulestream.profiles.model import FieldLimits, FieldProfile, Profile, masked
from rulestream.profiles.sources.base import RecordSource, SourceTable
from rulestream.profiles.statistics.profiler import Profiler

_LOOK_AHEAD = 1000


def learn(source: RecordSource, tables: Sequence[str], size: int | None, sensitive: frozenset[Path]) -> list[Profile]:
    """Profiles the first `size` records of each table. Raises SetupError if there is nothing to learn from."""
    profiles = []
    for table in source.tables(tables):
        with closing(source.rows(table)) as rows:
            profiler = Profiler(islice(rows, size), map(parse_path, table.columns))
        profile = _with_keys(profiler.reference(source.origin, table.name), table)
        profiles.append(masked(profile, sensitive | source.sensitive))
    if not any(profile.records and profile.fields for profile in profiles):
        records = "readable records" if source.unreadable else "records"
        raise SetupError(f"{source.origin.name}: there are no {records} to learn from")
    return profiles


def compare(references: Sequence[Profile], source: RecordSource, options: DriftOptions) -> DriftReport:
    """Raises SetupError if there is nothing to compare."""
    if len(references) > 1 and source.origin.kind != "database":
        raise SetupError(
            f"the profile has the tables {', '.join(each.table for each in references)}; name one with --table"
        )
    tables = source.tables([reference.table for reference in references])
    reports = [_compare(*both, source, options) for both in zip(references, tables, strict=True)]
    if not source.unreadable and not any(report.records for report in reports):
        raise SetupError(f"{source.origin.name}: there are no records to compare")
    return DriftReport(
        references[0].source.name, source.origin.name, options.method, options.threshold, reports, source.unreadable
    )


def _compare(reference: Profile, table: SourceTable, source: RecordSource, options: DriftOptions) -> TableReport:
    with closing(source.rows(table, reference)) as rows:
        # A topic's first results name the rule set that says what is sensitive.
        first = list(islice(rows, _LOOK_AHEAD))
        options = replace(options, sensitive=options.sensitive | source.sensitive)
        return DriftDetector(reference, options).report(chain(first, rows))


def _with_keys(profile: Profile, table: SourceTable) -> Profile:
    """What the database declares outweighs what the values suggest."""
    keys = {*table.primary_key, *(name for key in table.foreign_keys for name in key.fields)}

    def declared(name: str, field: FieldProfile) -> FieldProfile:
        if name not in keys:
            return field
        role = field.role if field.role == "time" else "identifier"
        limits = FieldLimits(unique=True) if [name] == table.primary_key else None
        return field.model_copy(update={"role": role, "limits": limits})

    fields = {name: declared(name, field) for name, field in profile.fields.items()}
    return profile.model_copy(
        update={"fields": fields, "primary_key": table.primary_key, "foreign_keys": table.foreign_keys}
    )

"""Sources, their tables and their fields, with scores rolled up from field to source."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean
from rulestream.io.text import read_text
from rulestream.profiles.drift.detector import DriftDetector, DriftOptions
from rulestream.profiles.drift.report import DriftChecks, mean_score
from rulestream.profiles.model import Origin, Profile, sensitive_in


@dataclass(frozen=True)
class CatalogueEntry:
    """A table, a topic or a file."""

    profile: Profile
    scores: Mapping[str, float] = field(default_factory=dict)
    """Each field's conformance in the latest comparison, if there was one."""
    watch: str | None = None
    unreadable: str = ""
    """Says how many of the compared records were unreadable, if too many were. That counts as a field that failed."""

    @property
    def conformance(self) -> float | None:
        scores = [*self.scores.values(), 0] if self.unreadable else [*self.scores.values()]
        return mean_score(scores) if scores else None

    @property
    def completeness(self) -> float:
        """The mean share of non-null values in the reference."""
        return mean_score(1 - each.null_share for each in self.profile.fields.values())


@dataclass(frozen=True)
class CatalogueSource:
    origin: Origin
    entries: list[CatalogueEntry]

    @property
    def conformance(self) -> float | None:
        scores = [entry.conformance for entry in self.entries if entry.conformance is not None]
        return mean_score(scores) if scores else None

    @property
    def completeness(self) -> float:
        return mean_score(entry.completeness for entry in self.entries)


def catalogue(entries: Iterable[CatalogueEntry]) -> list[CatalogueSource]:
    """Raises SetupError if two entries could not be told apart."""
    sources: dict[Origin, CatalogueSource] = {}
    for entry in entries:
        origin, table = entry.profile.source, entry.profile.table
        source = sources.setdefault(origin, CatalogueSource(origin, []))
        if any((other.profile.table, other.watch) == (table, entry.watch) for other in source.entries):
            raise SetupError(f"two profiles are of {table} in {origin.name}; change `source.name` in one of them")
        source.entries.append(entry)
    return list(sources.values())


def with_report(entries: Sequence[CatalogueEntry], path: Path) -> list[CatalogueEntry]:
    """Adds the scores that `profile compare --json` wrote to the entries. Raises SetupError."""
    try:
        report = json.loads(read_text(path))
        scores = {
            (report["reference"], name): {key: float(each["conformance"]) for key, each in table["fields"].items()}
            for name, table in report["tables"].items()
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise SetupError(f"{path}: this is not what `rulestream profile compare --json` writes") from None
    keys = [(entry.profile.source.name, entry.profile.table) for entry in entries]
    if unknown := [table for source, table in scores if (source, table) not in keys]:
        raise SetupError(f"{path}: the profile of {unknown[0]} that it was made with is not among those given")
    return [
        replace(entry, scores=scores[key], unreadable="") if key in scores else entry
        for key, entry in zip(keys, entries, strict=True)
    ]


def compare_profiles(one: Profile, other: Profile, pairs: Mapping[str, str], threshold: float = 0.1) -> DriftChecks:
    """Checks another source's fields for drift from one's, as if it were a batch. Without `pairs`, names pair up."""
    pairs = pairs or {name: name for name in one.fields if name in other.fields}
    if not pairs:
        raise SetupError(f"{one.table} and {other.table} have no field name in common; pair fields with --field A=B")
    for profile, names in ((one, pairs.keys()), (other, pairs.values())):
        if missing := [name for name in names if name not in profile.fields]:
            raise SetupError(
                f"{profile.table} has no field {missing[0]}{did_you_mean(missing[0], list(profile.fields))}"
            )
    renamed = other.model_copy(
        update={"fields": {name: other.fields[other_name] for name, other_name in pairs.items()}}
    )
    return DriftDetector(one, DriftOptions(threshold=threshold)).compare(renamed, sensitive_in(renamed))[1]

"""A profile in words and small charts."""

from collections.abc import Iterator, Mapping

from rulestream.formatting import counted, figure, percent, quoted
from rulestream.profiles.model import FieldProfile, FieldRole, Profile
from rulestream.profiles.statistics.numbers import effective_size
from rulestream.rules.profile_rule import Expectation

ROLES: dict[FieldRole, str] = {
    "measure": "a measure",
    "category": "a category",
    "text": "free text",
    "identifier": "an identifier, so its range is not checked",
    "time": "a time, so its range is not checked",
    "trend": "a number that keeps going one way, so its range is not checked",
    "structure": "it holds other values",
    "ignored": "ignored",
}
_BLOCKS = " ▁▂▃▄▅▆▇█"
_BAR = 20
_MOST_LISTED = 5
_FEW_INDEPENDENT = 20


def headline(profile: Profile) -> str:
    return f"{profile.table}: {counted(len(profile.fields), 'field')} from {counted(profile.records, 'record')}"


def describe(profile: Profile) -> Iterator[str]:
    yield f"{headline(profile)} of the {profile.source.kind} {profile.source.name}"
    for key in profile.foreign_keys:
        yield f"  {', '.join(key.fields)} refers to {key.table} ({', '.join(key.references)})"
    for name, field in profile.fields.items():
        yield ""
        yield f"{name}: {field.data_type}; {ROLES[field.role]}" if field.data_type else f"{name}: no value so far"
        yield from (f"  {line}" for line in sentences(name, field))
    if notes := list(cautions(profile)):
        yield ""
        yield from notes


def sentences(name: str, field: FieldProfile) -> Iterator[str]:
    if not field.present:
        return
    yield _counts(field)
    if len(field.types) > 1:
        yield "Types: " + ", ".join(f"{kind} {percent(n / field.present)}" for kind, n in field.types.items()) + "."
    yield from ["Sensitive: its values are masked."] if field.sensitive else _values(field)
    if (dependence := field.dependence.get("values")) and dependence.cycle:
        yield f"It goes round in a cycle of about {figure(dependence.cycle)} records."
    elif dependence and dependence.span >= 3:
        yield f"Successive values are alike: about {dependence.span:.0f} tell as much as one independent value."
    expected = Expectation.of(name, field.model_dump())
    demands = ["present"] if expected.required else []
    if expected.test:
        demands.append(expected.test[1])
    if demands:
        yield f"In a single record it should be {' and '.join(demands)}."


def cautions(profile: Profile) -> Iterator[str]:
    """Yields warnings about where the reference may be too small to detect drift."""
    if profile.partial:
        yield f"{profile.table} has more fields than a profile holds; only the first {len(profile.fields):,} are in it."
    for name, field in profile.fields.items():
        size = effective_size(field.present, field.dependence.get("values"))
        if field.role == "measure" and size < _FEW_INDEPENDENT < field.present / 5:
            yield (
                f"{name} moves so slowly that these records are worth about {size:.0f} independent ones: learn from"
                ' more or, if it may wander anywhere, give it the role "trend".'
            )


def _counts(field: FieldProfile) -> str:
    nulls = f"{percent(field.null_share)} null or missing" if field.nulls else "Never null"
    if field.role == "structure":
        return f"{nulls}."
    key = ", so it could be a key" if field.key_candidate else ""
    about = "about " if field.estimated else ""
    return f"{nulls}; {about}{counted(field.distinct, 'distinct value')} in {field.count:,}{key}."


def _values(field: FieldProfile) -> Iterator[str]:
    if numbers := field.summary:
        yield (
            f"Mean {figure(numbers.mean)}, median {figure(numbers.median)}, "
            f"standard deviation {figure(numbers.stddev)}, median absolute deviation {figure(numbers.mad)}."
        )
        if field.histogram and field.role != "category":
            yield f"{figure(numbers.min)} |{_chart(field.histogram.counts)}| {figure(numbers.max)}"
    elif field.role == "time":
        yield f"From {field.min} to {field.max}."
    if length := field.length:
        span = f"{length.min} to {length.max}, {figure(length.mean)} on average" if length.stddev else length.min
        yield f"Length {span}."
    if field.role in ("category", "text"):
        yield from _bars({quoted(value): count / field.present for value, count in field.frequent.items()})
    if field.role != "category" and (common := {key: share for key, share in field.patterns.items() if share >= 0.05}):
        yield "Patterns: " + ", ".join(f"{quoted(key)} {percent(share)}" for key, share in common.items()) + "."


def _chart(counts: list[int]) -> str:
    """Rounds up, so that no nonempty bin is blank."""
    return "".join(2 * _BLOCKS[-(-8 * count // (max(counts) or 1))] for count in counts)


def _bars(shares: Mapping[str, float]) -> Iterator[str]:
    for label, share in list(shares.items())[:_MOST_LISTED]:
        yield f"{'█' * round(share * _BAR) or '▏':<{_BAR}} {percent(share):>5} {label}"

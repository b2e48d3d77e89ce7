"""Keeps the values of sensitive fields out of profiles."""

from collections.abc import Iterable, Sequence

from rulestream.errors import SetupError
from rulestream.expr.paths import Path, format_field, parse_path
from rulestream.expr.values import MASK
from rulestream.formatting import did_you_mean
from rulestream.profiles.model import FieldProfile, Profile, Summary
from rulestream.rules.sensitivity import Sensitivity

_TELLING = (
    "digits", "decimals", "margin", "histogram", "percentiles", "length", "patterns", "shapes", "frequent", "runs",
)  # fmt: skip


def paths_of(texts: Iterable[str]) -> frozenset[Path]:
    try:
        return frozenset(map(parse_path, texts))
    except ValueError as error:
        raise SetupError(f"a sensitive path is wrong: {error}") from None


def sensitive_in(profile: Profile) -> frozenset[Path]:
    return paths_of(name for name, field in profile.fields.items() if field.sensitive)


def refuse_unused(sensitive: frozenset[Path], profiles: Sequence[Profile]) -> None:
    """A mistyped path would leave the real field unmasked."""
    fields = {name: field for profile in profiles for name, field in profile.fields.items()}
    leaves = [parse_path(name) for name, field in fields.items() if field.role != "structure"]
    for path in sensitive:
        if (name := format_field(path)) not in fields and not any(map(Sensitivity(frozenset([path])).covers, leaves)):
            raise SetupError(f"no record has the sensitive field {name}{did_you_mean(name, list(fields))}")


def masked(profile: Profile, sensitive: frozenset[Path]) -> Profile:
    covers = Sensitivity(sensitive).covers
    fields = {name: _masked(field) if covers(parse_path(name)) else field for name, field in profile.fields.items()}
    return profile.model_copy(update={"fields": fields})


def _masked(field: FieldProfile) -> FieldProfile:
    """Counts and types stay. A pattern goes too: of a value without letters or digits, it is the value."""
    changes: dict[str, object] = {name: MASK for name in Summary.model_fields if getattr(field, name) is not None}
    changes |= {name: FieldProfile.model_fields[name].get_default(call_default_factory=True) for name in _TELLING}
    changes["limits"] = field.limits and field.limits.model_copy(update=dict.fromkeys(("min", "max", "values")))
    # What holds a sensitive field may hold others that are not; only stray values in its place are hidden.
    is_holder = field.role == "structure"
    return field.model_copy(update=changes | ({"length": field.length} if is_holder else {"sensitive": True}))

"""A rule set to start from, which the records behind the profile pass."""

import json
import re
from collections.abc import Iterator
from itertools import groupby

from rulestream.profiles.model import FieldProfile, Profile
from rulestream.rules.profile_rule import FITTING_TYPES, Expectation, expectations, rule_names

_SIGNS = {"9": r"\pN", "A": r"\p{Lu}", "a": r"\pL"}
_FEWEST_FOR_A_PATTERN = 20
_PLAIN_PATTERN = re.compile(r"[Aa9 .$*+?(){}|/:@#_,-]+")


def suggest(profile: Profile) -> str:
    """As YAML. A missing value or one of another type fails; what is only unusual warns."""
    expected = expectations(profile.plain()["fields"], least_share=1)
    stems = dict(zip(expected, rule_names(each.path for each in expected.values()), strict=True))
    rules = [rule for name, each in expected.items() for rule in _rules(stems[name], each, profile.fields[name])]
    lines = [*_head(profile), "stages:", "  - name: usual", "    rules:" if rules else "    rules: []"]
    for rule in rules:
        lines += [f"      {'-' if key == 'name' else ' '} {key}: {_text(text)}" for key, text in rule.items()]
    return "\n".join(lines) + "\n"


def _head(profile: Profile) -> Iterator[str]:
    yield f"# Suggested from {profile.records:,} records. Keep the rules that always have to hold."
    yield "ruleset: " + _text(re.sub(r"[^\w-]+", "-", profile.table).strip("-") or "suggested")
    if sensitive := [name for name, field in profile.fields.items() if field.sensitive]:
        yield from ("sensitive:", *(f"  - {_text(name)}" for name in sensitive))
    # In a CSV file, times are read in the file's own layout only where they are declared.
    times = {name: each.data_type for name, each in profile.fields.items() if each.data_type in ("date", "timestamp")}
    if times and re.search(r"\.(csv|tsv|tab)(\.gz)?$", profile.source.name, re.IGNORECASE):
        yield from ("types:", *(f"  {_text(name)}: {kind}" for name, kind in times.items()))


def _rules(stem: str, expected: Expectation, field: FieldProfile) -> Iterator[dict[str, str]]:
    if expected.required:
        yield {"name": f"{stem}-present", **expected.place, "test": "_value != null"}
    if expected.type and not field.types.keys() <= set(FITTING_TYPES[expected.type]):
        return
    if pattern := field.role in ("identifier", "text") and not expected.values and _pattern(field):
        yield {"name": f"{stem}-pattern", **expected.place, "test": f"matches(_value, '{pattern}')", "severity": "WARN"}
    elif expected.test:
        is_type = not expected.values and expected.low is None and expected.high is None
        aspect = "type" if is_type else "known" if expected.values else "range"
        rule = {"name": f"{stem}-{aspect}", **expected.place, "test": expected.test[0]}
        yield rule if is_type else rule | {"severity": "WARN"}


def _pattern(field: FieldProfile) -> str | None:
    """Where every value had the same one. Letters may be of any alphabet, as they are in a profile's patterns."""
    if list(field.patterns.values()) != [1] or field.estimated or field.types.keys() != {"text"}:
        return None
    [pattern] = field.patterns
    if field.present < _FEWEST_FOR_A_PATTERN or not _PLAIN_PATTERN.fullmatch(pattern):
        return None
    runs = [(sign, len(list(run))) for sign, run in groupby(pattern)]
    return "".join(_SIGNS.get(sign, _literal(sign)) + f"{{{count}}}" * (count > 1) for sign, count in runs)


def _literal(sign: str) -> str:
    return f"[{sign}]" if sign in ".$*+?(){}|" else sign


def _text(text: str) -> str:
    """JSON's quoting is YAML's too."""
    is_plain = re.fullmatch(r"[A-Za-z_][\w .!=<>(),'-]*[\w)']", text, re.ASCII) and text.lower() not in (
        "null",
        "true",
        "false",
    )
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())

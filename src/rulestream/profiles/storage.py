"""Profile files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rulestream.config.diagnostics import SourceFile
from rulestream.config.yaml import Document
from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean
from rulestream.io.text import cannot_open, read_text
from rulestream.io.writers import write_atomically
from rulestream.profiles.model import DatabaseProfile, Profile
from rulestream.rules.profile_rule import FORMAT, parse_profile

_WIDTH = 100


def read_profiles(path: Path) -> list[Profile]:
    """Returns a profile for each table in the file. Raises SetupError."""
    return parse_profiles(SourceFile(path, read_text(path)))


def read_profile(path: Path, table: str | None = None) -> Profile:
    """`table` matters only where the file has several."""
    profiles = read_profiles(path)
    profiles = select_tables(profiles, [table] if table and len(profiles) > 1 else [], str(path))
    if len(profiles) > 1:
        raise SetupError(
            f"{path}: holds the tables {', '.join(each.table for each in profiles)}; name one with --table"
        )
    return profiles[0]


def select_tables(profiles: Sequence[Profile], tables: Sequence[str], where: str) -> list[Profile]:
    """Returns the profiles of these tables, or all if none is named."""
    known = {profile.table: profile for profile in profiles}
    for table in tables:
        if table not in known:
            hint = did_you_mean(table, list(known)) or f"; it has {', '.join(known)}"
            raise SetupError(f"{where}: has no table {table}{hint}")
    return [known[table] for table in tables or known]


def parse_profiles(source: SourceFile) -> list[Profile]:
    data = parse_profile(source)
    model = DatabaseProfile if "tables" in data else Profile
    try:
        found = model.model_validate(data)
    except ValidationError as error:
        # JSON is YAML, whose reader is slow but knows where each value stands.
        Document.parse(source).validate(model)
        raise SetupError(f"{source.file}: {error}") from None
    return list(found.tables.values()) if isinstance(found, DatabaseProfile) else [found]


def serialize_profiles(profiles: Sequence[Profile]) -> str:
    tables = {profile.table: profile.plain() for profile in profiles}
    return _format_json(tables.popitem()[1] if len(tables) == 1 else {"format": FORMAT, "tables": tables}, "") + "\n"


def json_schema() -> str:
    """Returns the JSON Schema of a profile file, for editors."""
    schema = TypeAdapter(Profile | DatabaseProfile).json_schema()
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A rulestream profile"}
    return json.dumps(head | schema, indent=2) + "\n"


def write_text(path: Path, text: str) -> None:
    """Replaces the file atomically, or writes directly to what cannot be replaced, such as a pipe."""
    try:
        if path.exists() and not path.is_file():
            path.write_text(text, encoding="utf-8")
        else:
            write_atomically(path, text)
    except OSError as error:
        raise cannot_open(path, error) from None


def _format_json(value: Any, indent: str) -> str:
    """Puts each key on its own line, but keeps lists and short objects on one."""
    line = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict) or len(line) <= _WIDTH:
        return line
    inner = indent + "  "
    members = (f"{inner}{_format_json(key, inner)}: {_format_json(member, inner)}" for key, member in value.items())
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"

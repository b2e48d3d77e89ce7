"""Writes the files that are made from the code: `python -m scripts.generate`."""

import json
from pathlib import Path

from rulestream.codecs import result_schemas
from rulestream.profiles import storage
from scripts.editor_schemas import editor_schemas
from scripts.function_reference import function_reference

ROOT = Path(__file__).parent.parent


def generated() -> dict[Path, str]:
    schemas = {name: json.dumps(schema, indent=2) + "\n" for name, schema in editor_schemas().items()}
    schemas |= result_schemas.published() | {"profile.schema.json": storage.json_schema()}
    files = {ROOT / "schemas" / name: text for name, text in schemas.items()}
    return files | {ROOT / "docs" / "functions.md": function_reference()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")

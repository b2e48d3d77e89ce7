"""Tells which form a contract has, and hands it to that form's reader."""

import re
from contextlib import suppress
from enum import Enum
from pathlib import Path

from rulestream.config.diagnostics import SourceFile
from rulestream.config.yaml import Document, list_at, mapping_at
from rulestream.config.yaml_nodes import Node
from rulestream.errors import SetupError
from rulestream.io.text import read_text
from rulestream.tools.contracts import dbt, json_schema, odcs
from rulestream.tools.contracts.model import Contract

_LARGEST_GUESSED = 2_000_000
_TELLING_KEY = re.compile(r"\b(DataContract|json-schema\.org|properties|models|sources|seeds|snapshots)\b")
# Other tools accept empty values. An ambiguous one is listed only if a rule needs it, by `value_of`.
_HARMLESS = re.compile(r"has no value; give it one|; put it in quotes")


class Form(Enum):
    ODCS = "a data contract"
    JSON_SCHEMA = "a JSON Schema"
    DBT = "a dbt properties file"


_READERS = {Form.ODCS: odcs.read, Form.JSON_SCHEMA: json_schema.read, Form.DBT: dbt.read}


def read_contract(path: Path) -> Contract:
    """Raises SetupError if the file is not a contract at all."""
    document = Document.read(path)
    root = document.root
    form = _form_of(root)
    if form is None and any(map(root.child, ("properties", "$ref", "allOf", "anyOf", "oneOf", "items", "required"))):
        form = Form.JSON_SCHEMA
    if form is None:
        raise SetupError(
            f"{path} is not an ODCS data contract (kind: DataContract), a JSON Schema ($schema) or a dbt properties "
            "file (models, sources, seeds or snapshots); for sample records, use: rulestream init --from"
        )
    contract = Contract(root, omissions=[each for each in document.diagnostics if not _HARMLESS.search(each.message)])
    with contract.attempt():
        _READERS[form](contract)
    if not contract.tables and not contract.omissions:
        contract.omit(root, "the file describes no table")
    return contract


def form_of_file(path: Path) -> Form | None:
    """None for a file of records, and for one that cannot be read."""
    with suppress(OSError, SetupError):
        is_candidate = path.suffix.lower() in (".json", ".yaml", ".yml") and path.is_file()
        if is_candidate and path.stat().st_size <= _LARGEST_GUESSED:
            text = read_text(path)
            if not text.lstrip().startswith("[") and _TELLING_KEY.search(text):
                return _form_of(Document.parse(SourceFile(path, text)).root)
    return None


def _form_of(root: Node) -> Form | None:
    kind, dialect, type_ = (
        str(found.value) if (found := root.child(key)) else "" for key in ("kind", "$schema", "type")
    )
    if kind == "DataContract" or root.child("dataContractSpecification"):
        return Form.ODCS
    if "json-schema.org" in dialect or (type_ == "object" and mapping_at(root, "properties")):
        return Form.JSON_SCHEMA
    is_json = root.source.file.suffix.lower() == ".json"
    return Form.DBT if not is_json and any(list_at(root, key) for key in dbt.SECTIONS) else None

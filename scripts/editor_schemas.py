"""JSON Schemas of the YAML files, from the models that check them."""

from typing import Any

from pydantic import BaseModel, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from rulestream.alerts.settings import AlertSettings
from rulestream.checks.model import ChecksFile, ChecksSettings
from rulestream.console.settings import ConsoleSettings
from rulestream.databases.database import DatabasesSettings
from rulestream.mart.settings import MartSettings
from rulestream.monitors.settings import MonitorsSettings
from rulestream.profiles.watch.settings import ProfilesSettings
from rulestream.rules.model import LibraryModel, RuleSetModel
from rulestream.settings.file import SERVICE_SECTIONS
from rulestream.settings.model import Settings
from rulestream.tools.suites import SuiteModel

SECTIONS: dict[str, Any] = {
    "alerts": AlertSettings,
    "mart": MartSettings,
    "databases": DatabasesSettings,
    "checks": ChecksSettings,
    "profiles": ProfilesSettings,
    "monitors": MonitorsSettings,
    "console": ConsoleSettings,
}
"""The model of each role's section of the settings file."""

_VARIABLE = {"type": "string", "pattern": r"\$\{"}


class _ForEditors(GenerateJsonSchema):
    """Without titles that only repeat a key, and with numbers allowed for text, as our YAML reader has it."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def editor_schemas() -> dict[str, JsonSchemaValue]:
    sections: dict[str, Any] = {name: (SECTIONS.get(name, dict) | None, None) for name in SERVICE_SECTIONS}
    settings = create_model("Settings", __base__=Settings, **sections)
    return {
        "ruleset.schema.json": _schema(RuleSetModel, "A rulestream rule set") | {"required": ["ruleset", "stages"]},
        "library.schema.json": _schema(LibraryModel, "A file that rulestream rule sets include"),
        "test.schema.json": _schema(SuiteModel, "The tests of a rulestream rule set"),
        "checks.schema.json": _schema(ChecksFile, "A file of rulestream checks"),
        # Only the roles on Kafka need a name.
        "settings.schema.json": _with_variables(_schema(settings, "rulestream's settings")) | {"required": []},
    }


def _schema(model: type[BaseModel], title: str) -> JsonSchemaValue:
    schema = model.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": title}


def _with_variables(schema: Any) -> Any:
    """Any scalar of the settings may be a `${VARIABLE}`."""
    if isinstance(schema, list):
        return list(map(_with_variables, schema))
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") in ("integer", "number", "boolean") or isinstance(schema.get("enum"), list):
        notes = {key: schema[key] for key in ("description", "default") if key in schema}
        return {"anyOf": [{key: value for key, value in schema.items() if key not in notes}, _VARIABLE], **notes}
    return {key: value if key == "default" else _with_variables(value) for key, value in schema.items()}

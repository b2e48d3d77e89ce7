"""Rule-set versions: from the rule-sets topic, or from the mart if the topic has lost one."""

import logging
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import Connection, select, update

from rulestream.codecs.registry import Registry
from rulestream.engine.options import Options
from rulestream.engine.reader import RecordReader
from rulestream.expr.paths import parse_path
from rulestream.expr.types import DeclaredType
from rulestream.kafka.ruleset_store import RulesetArchive
from rulestream.mart import bulk
from rulestream.mart.database import Mart
from rulestream.mart.definitions import RULESET, store_definition
from rulestream.mart.ids import id_of
from rulestream.mart.load.turns import loading
from rulestream.mart.tables.records import rule_versions, rules
from rulestream.mart.tables.shared import definitions
from rulestream.rules.masking import Mask

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Version:
    definition_id: int
    ruleset: str
    mask: Mask
    reader: RecordReader
    certain_rules: frozenset[str]
    """The rules and groups that give every record an entry."""


class Versions:
    """For one thread. May raise OutageError."""

    def __init__(self, mart: Mart, archive: RulesetArchive, options: Options, registry: Registry | None) -> None:
        self._mart = mart
        self._archive = archive
        self._options = options
        self._registry = registry
        self._known: dict[str, Version] = {}
        self._contents: dict[str, dict[str, Any]] = {}

    def get(self, version: str, ruleset: str) -> Version:
        return self._known.get(version) or self._learn(version, ruleset)

    def find(self, version: str) -> Version | None:
        """None for one that was never published and that no result has named yet."""
        if version not in self._known and (content := self._content(version)):
            return self._learn(version, content["ruleset"])
        return self._known.get(version)

    def _content(self, version: str) -> dict[str, Any]:
        if version not in self._contents:
            with self._mart.reading() as connection:
                stored = connection.scalar(select(definitions.c.content).filter_by(kind=RULESET, version=version))
            self._contents[version] = self._archive.definition(version) or stored or {}
        return self._contents[version]

    def _learn(self, version: str, ruleset: str) -> Version:
        content = self._content(version)
        with loading(self._mart) as connection:
            definition_id = store_ruleset(connection, ruleset, version, content)
        if not content:
            log.warning("rule-set version %s was never published, so its keys and attributes are masked", version)
        types = {parse_path(path): DeclaredType(**declared) for path, declared in content.get("types", {}).items()}
        certain = [rule["name"] for stage in content.get("stages", ()) for rule in stage["rules"] if "each" not in rule]
        reader = RecordReader(self._options, self._registry, types)
        self._known[version] = Version(definition_id, ruleset, Mask(content or None), reader, frozenset(certain))
        return self._known[version]


def store_ruleset(connection: Connection, name: str, version: str, content: dict[str, Any]) -> int:
    """An empty `content` holds the place of a definition that is missing, until it turns up."""
    definition_id = store_definition(connection, RULESET, name, version, content)
    connection.execute(update(definitions).filter_by(id=definition_id, content={}).values(content=content))
    described = {id_of(name, rule): (rule, about) for rule, about in content.get("rules", {}).items()}
    bulk.add_missing(connection, rules, [(rule_id, name, rule) for rule_id, (rule, _) in described.items()])
    rows = [
        (definition_id, rule_id, about["stage"], about["severity"], about["description"], _listed(about["tags"]))
        for rule_id, (_, about) in described.items()
    ]
    bulk.add_missing(connection, rule_versions, rows)
    return definition_id


def _listed(tags: list[str]) -> str:
    return msgspec.json.encode(tags).decode()

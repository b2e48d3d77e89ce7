"""Reads a dbt properties file: the tests, constraints, types and freshness of its tables."""

import re
from dataclasses import replace
from decimal import Decimal

from rulestream.config.yaml_nodes import Node
from rulestream.expr.paths import Path
from rulestream.tools.contracts import columns, sql
from rulestream.tools.contracts.dbt_data_tests import DataTest, Relation, column_path, without_jinja
from rulestream.tools.contracts.dbt_library import TESTS
from rulestream.tools.contracts.model import Contract, ImportedCheck, ImportedTable, Subject, UntranslatableError
from rulestream.tools.contracts.nodes import (
    Members,
    description_of,
    flag_of,
    list_of,
    members_of,
    needed,
    number_of,
    text_of,
)
from rulestream.tools.contracts.sql_types import add_sql_type, kind_of_type

SECTIONS = ("models", "seeds", "snapshots", "sources")
_TEST_KEYS = ("tests", "data_tests")
_COMMON_KEYS = ("name", "description", "config", "meta", "tags", "docs", "constraints", *_TEST_KEYS)
_TABLE_KEYS = (
    *_COMMON_KEYS,
    *("columns", "identifier", "freshness", "loaded_at_field", "loaded_at_query", "quoting", "external", "relation"),
    *("access", "group", "latest_version", "deprecation_date", "time_spine", "versions", "semantic_model", "metrics"),
    *("agg_time_dimension", "primary_entity", "derived_semantics"),
)
_COLUMN_KEYS = (*_COMMON_KEYS, "data_type", "quote", "policy_tags", "granularity", "entity", "dimension")
_MINUTES = {"minute": 1, "hour": 60, "day": 1440}


def read(contract: Contract) -> None:
    top = members_of(contract.root)
    found: list[tuple[Node, Node | None]] = []
    for section in SECTIONS:
        for node in list_of(top.get(section)):
            with contract.attempt():
                is_source = section == "sources"
                found += [(each, node) for each in list_of(node.child("tables"))] if is_source else [(node, None)]
    # A test may refer to a later table, by a name that is not the one in the database.
    names: dict[tuple[str, ...], str] = {}
    readers = []
    for node, source in found:
        with contract.attempt():
            if all(flag_of(_settings(each).get("enabled"), default=True) for each in (node, source)):
                table = _table(contract, node, source)
                names[tuple(text_of(each.child("name")) for each in (source, node) if each)] = table.full_name
                contract.tables.append(table)
                readers.append(_Reader(contract, Relation(table, names), node, source))
    for reader in readers:
        with contract.attempt():
            reader.read()
    for node in list_of(top.get("unit_tests")):
        contract.omit(node, "a unit test is about a model's SQL, not about its rows")


def _settings(node: Node | None) -> Members:
    """Its own keys and those under `config`, where later versions of dbt have them. A null one turns a setting off."""
    own = dict(node.value) if node and isinstance(node.value, dict) else {}
    return own | (own["config"].value if "config" in own and isinstance(own["config"].value, dict) else {})


def _table(contract: Contract, node: Node, source: Node | None) -> ImportedTable:
    table = ImportedTable(without_jinja(needed(members_of(node), "name", node)), description_of(node))
    if (alias := _settings(node).get("identifier" if source else "alias")) and alias.value is not None:
        with contract.attempt():
            table.name = without_jinja(alias)
    if source:
        with contract.attempt():
            table.schema = without_jinja(members_of(source).get("schema") or needed(members_of(source), "name", source))
    return table


class _Reader:
    def __init__(self, contract: Contract, relation: Relation, node: Node, source: Node | None) -> None:
        self._contract, self._relation, self._node, self._source = contract, relation, node, source
        self._table = relation.table

    def read(self) -> None:
        members, attempt = members_of(self._node), self._contract.attempt
        self._contract.omit_unknown(members, _TABLE_KEYS)
        if "versions" in members:
            self._contract.omit(members["versions"], "a model's versions are not read, only what they share")
        declared: list[Subject] = []
        for node in list_of(members.get("columns")):
            with attempt():
                self._contract.omit_unknown(column := members_of(node), _COLUMN_KEYS)
                name = needed(column, "name", node)
                path = (text_of(name),) if flag_of(column.get("quote")) else column_path(name)
                self._relation.kinds[path] = None
                declared.append(Subject(node, path, description_of(node)))
        for subject in declared:
            self._read_type(subject, members_of(subject.origin).get("data_type"))
        for key, node in members_of(_settings(self._node).get("column_types")).items():
            self._read_type(Subject(node, (key,)), node)
        for subject in [*declared, Subject(self._node)]:
            self._read_demands(subject)
        self._relation.declare_numbers()
        if self._source:
            with attempt():
                self._read_freshness()

    def _read_type(self, subject: Subject, node: Node | None) -> None:
        with self._contract.attempt():
            if node:
                self._refuse_within_list(subject)
                self._relation.kinds[subject.path] = kind_of_type(node)
                add_sql_type(self._table, subject, node)

    def _read_demands(self, holder: Subject) -> None:
        for key, read_one in (("constraints", self._read_constraint), *((key, self._read_test) for key in _TEST_KEYS)):
            with self._contract.attempt():
                for node in list_of(holder.origin.child(key)):
                    with self._contract.attempt():
                        self._refuse_within_list(subject := replace(holder, origin=node))
                        read_one(subject)

    def _refuse_within_list(self, subject: Subject) -> None:
        if any(self._relation.kinds.get(subject.path[:end]) == "list" for end in range(len(subject.path))):
            raise UntranslatableError(subject.origin, "this column lies within a list; write a rule with `each`")

    def _read_test(self, subject: Subject) -> None:
        test = DataTest.parse(self._relation, subject)
        if test is None:
            return
        if test.kind not in TESTS:
            raise UntranslatableError(subject.origin, f"the test {test.kind} is not one that import knows")
        translate, arguments = TESTS[test.kind]
        for key in test.arguments.keys() - arguments:
            raise UntranslatableError(test.arguments[key], f"import does not know what {key} does to {test.kind}")
        translate(test)

    def _read_constraint(self, subject: Subject) -> None:
        members, table = members_of(subject.origin), self._table
        type_ = text_of(needed(members, "type", subject.origin))
        subject = replace(subject, name=text_of(members.get("name")))
        if type_ == "check":
            condition = without_jinja(needed(members, "expression", subject.origin))
            DataTest(self._relation, subject, type_).require(condition, "check")
            return
        if type_ not in ("not_null", "unique", "primary_key", "foreign_key"):
            raise UntranslatableError(subject.origin, f"there is no rule for a constraint of the type {type_}")
        if "expression" in members and type_ != "foreign_key":
            raise UntranslatableError(members["expression"], "this may change what the constraint means")
        listed = [] if subject.path else list_of(needed(members, "columns", subject.origin))
        paths: list[Path] = [column_path(each) for each in listed] or [subject.path]
        if type_ in ("not_null", "primary_key"):
            for path in paths:
                columns.add_required(table, replace(subject, path=path))
        if type_ in ("unique", "primary_key"):
            columns.add_unique(table, subject, paths)
        if type_ == "foreign_key":
            own = [columns.column_of(path, subject) for path in paths]
            columns.add_foreign_key(table, subject, own, *self._parent(members, subject.origin))

    def _parent(self, members: Members, constraint: Node) -> tuple[str, list[str]]:
        if "to" in members or "expression" not in members:
            parent = self._relation.resolve(needed(members, "to", constraint))
            return parent, list(map(text_of, list_of(needed(members, "to_columns", constraint))))
        parts = re.fullmatch(r"\s*([\w.]+)\s*\(([\w\s,]+)\)\s*", without_jinja(members["expression"]))
        if parts is None:
            raise UntranslatableError(members["expression"], "this should be a table, and its columns in brackets")
        return parts[1], [column.strip() for column in parts[2].split(",")]

    def _read_freshness(self) -> None:
        inherited, own = _settings(self._source), _settings(self._node)
        if "freshness" in own and own["freshness"].value is None:
            return
        limits = members_of(inherited.get("freshness")) | members_of(own.get("freshness"))
        bounds = []
        for key, severity in {"warn_after": {"severity": "WARN"}, "error_after": {}}.items():
            if "count" in (limit := members_of(limits.get(key))):
                period = needed(limit, "period", limits[key])
                if text_of(period) not in _MINUTES:
                    raise UntranslatableError(period, "the period should be minute, hour or day")
                bounds.append({"max": Decimal(number_of(limit["count"]) * _MINUTES[period.value]) / 60} | severity)
        if not bounds:
            return
        origin = own.get("freshness") or inherited["freshness"]
        field = (inherited | own).get("loaded_at_field")
        if field is None or field.value is None or "loaded_at_query" in own:
            raise UntranslatableError(origin, f"the freshness of {self._table.name} needs a loaded_at_field")
        column, table = without_jinja(field), self._table.full_name
        if "filter" in limits or not column.isidentifier():
            query = sql.age(column, table, without_jinja(limits.get("filter")))
        else:
            query = sql.template("freshness", table=table, column=column)
        self._table.checks.append(ImportedCheck(Subject(origin), "fresh", query, bounds))

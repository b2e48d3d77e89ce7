"""Reads a contract in the Open Data Contract Standard, version 3: its objects, relationships and service levels."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

from rulestream.config.yaml_nodes import Node
from rulestream.errors import SetupError
from rulestream.expr.paths import EACH, MEMBERS, Path
from rulestream.tools.contracts import columns, odcs_times, sql
from rulestream.tools.contracts.expressions import KIND_OF_OPTION, has_kind, literal, option_tests, reference
from rulestream.tools.contracts.model import (
    Contract,
    ImportedCheck,
    ImportedRule,
    ImportedTable,
    Subject,
    UntranslatableError,
)
from rulestream.tools.contracts.nodes import (
    Members,
    description_of,
    flag_of,
    list_of,
    members_of,
    needed,
    number_of,
    one_or_more,
    text_of,
    value_of,
)
from rulestream.tools.contracts.odcs_quality import add_quality, physical_name
from rulestream.tools.contracts.sql_types import add_length, add_sql_type, known_kind, may_be_object

_KINDS = {"string": "text", "array": "list", "map": "object", "vector": "list"} | {
    name: name for name in ("integer", "number", "boolean", "object", "date", "timestamp", "time")
}
_ELEMENT_KEYS = (
    *("id", "name", "physicalName", "physicalType", "logicalType", "description", "businessName", "tags"),
    *("authoritativeDefinitions", "customProperties", "quality", "properties", "relationships", "deprecated"),
    *("synonyms", "context"),
)
_OBJECT_KEYS = (*_ELEMENT_KEYS, "dataGranularityDescription")
_PROPERTY_KEYS = (
    *_ELEMENT_KEYS,
    *("logicalTypeOptions", "required", "unique", "primaryKey", "primaryKeyPosition"),
    *("items", "map", "enum", "classification", "semanticType"),
    *("partitioned", "partitionKeyPosition", "encryptedName", "examples", "criticalDataElement"),
    *("transformSourceObjects", "transformLogic", "transformDescription"),
)
_ABOUT_A_VECTOR = ("elementType", "distanceMetric", "embeddingModel", "embeddingModelVersion")
_NOT_SENSITIVE = ("", "public", "open", "internal", "none", "unclassified")
_FRESHNESS = ("latency", "ly", "freshness")
_SECONDS = {"s|sec|seconds?": 1, "min|minutes?": 60, "h|hr|hours?": 3600, "d|days?": 86400, "w|weeks?": 7 * 86400}
_SECONDS["y|yr|years?"] = 365 * 86400
_ISO_DURATION = re.compile(
    r"P((?P<y>\d+)Y)?((?P<w>\d+)W)?((?P<d>\d+)D)?(?:T((?P<h>\d+)H)?((?P<min>\d+)M)?((?P<s>\d+)S)?)?", re.ASCII
)


@dataclass(frozen=True)
class _Column:
    table: ImportedTable
    name: str


def read(contract: Contract) -> None:
    top = members_of(contract.root)
    if "dataContractSpecification" in top or not re.match(r"v?3\b", text_of(top.get("apiVersion")) or "3"):
        raise SetupError(f"{contract.root.source.file}: import reads only version 3 of the Open Data Contract Standard")
    reader = _Reader(contract)
    for node in list_of(top.get("schema")):
        with contract.attempt():
            reader.read_object(node)
    reader.read_relationships()
    for node in list_of(top.get("slaProperties")):
        with contract.attempt():
            reader.read_service_level(node, top.get("slaDefaultElement"))
    if "quality" in top:
        contract.omit(top["quality"], "quality belongs under an object or a property")


class _Reader:
    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._columns: dict[str, _Column] = {}
        """By each way in which the contract can refer to one."""
        self._relationships: list[tuple[ImportedTable, Path, Node]] = []

    def read_object(self, node: Node) -> None:
        members = members_of(node)
        self._contract.omit_unknown(members, _OBJECT_KEYS)
        table = ImportedTable(physical_name(node), description_of(node))
        if "${" in table.name and "physicalName" in members:
            self._contract.omit(members["physicalName"], "a variable is not filled in, so the table has its `name`")
            table.name = text_of(needed(members, "name", node))
        if text_of(members.get("physicalType")).lower() in ("", "table", "view"):
            table.schema, _, table.name = table.name.rpartition(".")
        self._contract.tables.append(table)
        key: list[Path] = []
        self._read_inside(table, node, (), key)
        if key:
            with self._contract.attempt():
                columns.add_unique(table, Subject(node, description="The primary key."), key)

    def _read_inside(self, table: ImportedTable, node: Node, path: Path, key: list[Path]) -> None:
        """What objects and properties share."""
        members = members_of(node)
        for child in list_of(members.get("properties")):
            with self._contract.attempt():
                name = physical_name(child)
                if not path:
                    self._columns |= dict.fromkeys(_references(node, child), _Column(table, name))
                self._read_property(table, Subject(child, (*path, name), description_of(child)), key)
        for entry in list_of(members.get("quality")):
            with self._contract.attempt():
                add_quality(self._contract, table, entry, node, path)
        self._relationships += [(table, path, entry) for entry in list_of(members.get("relationships"))]

    def _read_property(self, table: ImportedTable, subject: Subject, key: list[Path]) -> None:
        members, attempt = members_of(subject.origin), self._contract.attempt
        self._contract.omit_unknown(members, _PROPERTY_KEYS)
        with attempt():
            if text_of(members.get("classification")).lower() not in _NOT_SENSITIVE:
                table.sensitive.append(subject.path)
        with attempt():
            if flag_of(members.get("primaryKey")):
                key.append(subject.path)
            if subject.path in key or flag_of(members.get("required")):
                columns.add_required(table, subject)
        with attempt():
            self._read_type(table, subject, members)
        with attempt():
            if flag_of(members.get("unique")):
                columns.add_unique(table, replace(subject, origin=members["unique"]), [subject.path])
        if "enum" in members:
            with attempt():
                values = [value_of(each.child("value") or each) for each in list_of(members["enum"])]
                table.rules.append(ImportedRule(subject, "enum", f"{reference(subject.path)} in {literal(values)}"))
        if "items" in members:
            with attempt():
                self._read_property(table, Subject(members["items"], (*subject.path, EACH), subject.description), key)
        if "map" in members:
            with attempt():
                self._read_map(table, subject, members_of(members["map"]), key)
        self._read_inside(table, subject.origin, subject.path, key)

    def _read_map(self, table: ImportedTable, subject: Subject, parts: Members, key: list[Path]) -> None:
        demands = members_of(parts.get("key"))
        for name in demands.keys() & {"logicalTypeOptions", "enum", "quality"}:
            self._contract.omit(demands[name], "only a map's values get rules, not its keys")
        if value := parts.get("value"):
            self._read_property(table, Subject(value, (*subject.path, MEMBERS), description_of(value)), key)

    def _read_type(self, table: ImportedTable, subject: Subject, members: Members) -> None:
        logical, physical = members.get("logicalType"), members.get("physicalType")
        options, kind = members_of(members.get("logicalTypeOptions")), _KINDS.get(text_of(logical).lower())
        if kind == "date" and known_kind(text_of(physical)) == "time":
            kind = "time"  # version 3.0 has no other logical type for it
        if kind in ("date", "timestamp", "time"):
            odcs_times.add_time(self._contract, table, subject, kind, options)
            return
        if kind == "text" and text_of(options.get("format")) == "binary":
            x = reference(subject.path)
            table.rules.append(ImportedRule(subject, "type", has_kind(x, ["text", "bytes"]), when=f"{x} != null"))
        elif kind == "object" and physical and not _is_structured(members):
            reason = f"{physical.value} may not be an object, so the type is not checked; if it is, list its properties"
            self._contract.omit(physical, reason)
        elif kind:
            columns.add_type(table, subject, kind)
        elif logical:
            self._contract.omit(logical, f"there is no test for the logical type {logical.value}")
        if physical and kind != "list":
            with self._contract.attempt():
                (add_length if logical else add_sql_type)(table, subject, physical)
        for option, node in options.items():
            with self._contract.attempt():
                tests = _option_tests(option, options, kind, reference(subject.path))
                table.rules += [ImportedRule(replace(subject, origin=node), option, test) for test in tests]

    def read_relationships(self) -> None:
        """After all objects, since one may refer to a later one."""
        for table, path, node in self._relationships:
            with self._contract.attempt():
                self._read_relationship(table, Subject(node, path, description_of(node)))

    def _read_relationship(self, table: ImportedTable, subject: Subject) -> None:
        members = members_of(subject.origin)
        if text_of(members.get("type")) not in ("", "foreignKey"):
            raise UntranslatableError(members["type"], "only a relationship of the type foreignKey has a check")
        parent, parent_columns = self._key(needed(members, "to", subject.origin))
        if subject.path:
            own = [columns.column_of(subject.path, subject)]
        else:
            table, own = self._key(needed(members, "from", subject.origin))
        columns.add_foreign_key(table, subject, own, parent.full_name, parent_columns)

    def _key(self, node: Node) -> tuple[ImportedTable, list[str]]:
        found = [self._column(text_of(each), each) for each in one_or_more(node)]
        if len({id(column.table) for column in found}) != 1:
            raise UntranslatableError(node, "the properties of a key belong to one object")
        return found[0].table, [column.name for column in found]

    def _column(self, text: str, node: Node) -> _Column:
        if column := self._columns.get(text.strip().lstrip("#/")):
            return column
        raise UntranslatableError(node, f"{text} is not a top-level property of an object in this contract")

    def read_service_level(self, node: Node, default_element: Node | None) -> None:
        members = members_of(node)
        name = text_of(needed(members, "property", node))
        if name.lower() not in _FRESHNESS:
            raise UntranslatableError(node, f"the service level {name} has no check; only latency and freshness do")
        element = members.get("element") or default_element or needed(members, "element", node)
        hours = _hours(members, node)
        for text in text_of(element).split(","):
            column = self._column(text, element)
            query = sql.template("freshness", table=column.table.full_name, column=column.name)
            subject = Subject(node, (column.name,), description_of(node))
            column.table.checks.append(ImportedCheck(subject, "fresh", query, sql.bounds("<=", hours)))


def _is_structured(members: Members) -> bool:
    """Tools that make contracts from a database call every type that they do not know an object."""
    is_described = not members.keys().isdisjoint(("properties", "map", "logicalTypeOptions"))
    return is_described or may_be_object(text_of(members["physicalType"]))


def _hours(members: Members, holder: Node) -> Decimal:
    """Of a number with a `unit`, or of an ISO 8601 duration."""
    value = needed(members, "value", holder)
    if (iso := _ISO_DURATION.fullmatch(text_of(value))) and any(iso.groups()):
        return Decimal(sum(int(count) * _seconds_in(unit) for unit, count in iso.groupdict("0").items())) / 3600
    unit = needed(members, "unit", holder)
    if not (seconds := _seconds_in(text_of(unit))):
        raise UntranslatableError(unit, f"{unit.value} is not a unit of time; write s, min, h, d, w or y")
    return Decimal(number_of(value) * seconds) / 3600


def _seconds_in(unit: str) -> int:
    return next((size for names, size in _SECONDS.items() if re.fullmatch(names, unit, re.IGNORECASE)), 0)


def _references(holder: Node, property_: Node) -> list[str]:
    """The short form has names, and the long one ids."""
    keys = ("name", "physicalName", "id")
    objects, properties = ([found.value for found in map(node.child, keys) if found] for node in (holder, property_))
    forms = ("{}.{}", "schema/{}/properties/{}")
    return [form.format(one, other) for form in forms for one in objects for other in properties]


def _option_tests(option: str, options: Members, kind: str | None, x: str) -> list[str]:
    node = options[option]
    if option == "format" and kind in ("integer", "number"):
        return _width_tests(node, x)
    if kind == "list" and option == "dimensions":
        is_packed = text_of(options.get("elementType")) == "binary"  # one element may then hold eight
        return [] if is_packed else [f"len({x}) == {literal(number_of(node))}"]
    if kind == "list" and (option in _ABOUT_A_VECTOR or (option, node.value) == ("normalized", False)):
        return []
    if kind == "list" and option == "normalized":
        return [f"abs(sum([part * part for part in {x}]) - 1) < 0.01"]
    if option not in KIND_OF_OPTION or KIND_OF_OPTION[option] != ("number" if kind == "integer" else kind):
        raise UntranslatableError(node, f"{option} is not an option of this property's logicalType")
    if option == "format" and node.value in ("password", "binary"):
        return []
    return list(option_tests(option, options, x))


def _width_tests(node: Node, x: str) -> list[str]:
    if text_of(node) in ("f32", "f64"):
        return [f"abs({x}) <= {'3.4028235e38' if node.value == 'f32' else '1.7976931348623157e308'}"]
    if not (width := re.fullmatch(r"([iu])(8|16|32|64|128)", text_of(node))):
        raise UntranslatableError(node, f"there is no test for the format {node.value}")
    values = 2 ** int(width[2])
    lowest = -values // 2 if width[1] == "i" else 0
    return [f"{literal(lowest)} <= {x} <= {literal(lowest + values - 1)}"]

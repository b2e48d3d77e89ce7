"""Reads a JSON Schema: a rule for each keyword, at the field that it is about."""

from dataclasses import dataclass, replace

from rulestream.config.yaml_nodes import Node
from rulestream.expr.paths import EACH, Path
from rulestream.tools.contracts.columns import declare_type
from rulestream.tools.contracts.expressions import all_of, has_kind, literal, reference
from rulestream.tools.contracts.json_conditions import SchemaConditions, kind_of_keyword, kinds_of
from rulestream.tools.contracts.json_references import SchemaDocument
from rulestream.tools.contracts.model import Contract, ImportedRule, ImportedTable, Subject, UntranslatableError
from rulestream.tools.contracts.nodes import Members, description_of, list_of, mapping_of, text_of


@dataclass(frozen=True)
class _Place:
    path: Path = ()
    guards: tuple[str, ...] = ()
    """The conditions under which the schema applies here."""
    present: str = ""
    """Tells a missing value, which meets any schema, from null, which may not."""
    kinds: frozenset[str] = frozenset({"object"})
    """The kinds that a rule has already demanded here; none if the value may be anything."""
    description: str = ""

    def guards_for(self, kind: str) -> tuple[str, ...]:
        """A keyword says nothing about values of other kinds."""
        return (
            self.guards if self.kinds - {"null"} == {kind} else (*self.guards, has_kind(reference(self.path), [kind]))
        )


def read(contract: Contract) -> None:
    root = contract.root
    name = root.source.file.stem.removesuffix(".schema")
    table = ImportedTable(text_of(root.child("title")) or name if name == "schema" else name, description_of(root))
    reader = _Reader(contract, table)
    contract.tables.append(table)
    reader.read_root(root)


class _Reader:
    def __init__(self, contract: Contract, table: ImportedTable) -> None:
        self._contract, self._table = contract, table
        self._document = SchemaDocument(contract)
        self._conditions = SchemaConditions(self._document)

    def read_root(self, root: Node) -> None:
        keywords = self._document.keywords(root)
        if kinds_of(keywords) == ["list"] and "items" in keywords and isinstance(keywords["items"].value, dict):
            for key in keywords.keys() - {"type", "items"}:
                self._contract.omit(keywords[key], f"{key} is about the list of records, and a rule sees one record")
            root = keywords["items"]
        self._read(root, _Place())

    def _read(self, schema: Node, place: _Place) -> None:
        if schema.value is False:
            self._add(schema, place, "forbidden", "false", place.guards)
            return
        with self._contract.attempt():
            keywords = self._document.keywords(schema)
            place = replace(place, description=place.description or description_of(schema)) if place.path else place
            with self._contract.attempt():
                place = self._typed(keywords, place)
            for key in keywords:
                try:
                    self._read_keyword(key, keywords, place)
                except UntranslatableError as error:
                    self._contract.omissions.append(error.diagnostic)
                    if error.node is not keywords[key]:
                        self._contract.omit(keywords[key], f"{key} depends on line {error.diagnostic.line}")

    def _typed(self, keywords: Members, place: _Place) -> _Place:
        if not (kinds := kinds_of(keywords)):
            return place
        if not place.path and not place.guards and "object" not in kinds:
            self._contract.omit(keywords["type"], "a record is an object, and this schema describes something else")
        elif place.path or "object" not in kinds:
            self._add(keywords["type"], place, "type", has_kind(reference(place.path), kinds), place.guards)
        only = [kind for kind in kinds if kind != "null"]
        if len(only) == 1 and not place.guards:
            declare_type(self._table, place.path, only[0])
        return replace(place, kinds=frozenset("number" if kind == "integer" else kind for kind in kinds))

    def _read_keyword(self, key: str, keywords: Members, place: _Place) -> None:
        node, x, kind = keywords[key], reference(place.path), kind_of_keyword(key)
        guards = place.guards_for(kind) if kind else place.guards
        if key == "$ref":
            with self._document.following(node) as target:
                self._read(target, place)
        elif key == "allOf":
            for branch in list_of(node):
                self._read(branch, place)
        elif key == "properties":
            for name, schema in mapping_of(node).items():
                self._read(schema, _Place((*place.path, name), guards, f"{literal(name)} in {x}", frozenset()))
        elif key == "required":
            for entry in list_of(node):
                name, declared = text_of(entry), mapping_of(keywords.get("properties"))
                field = _Place((*place.path, name), description=description_of(declared.get(name, entry)))
                self._add(entry, field, "required", f"{literal(name)} in {x}", guards)
        elif key == "items" and not guards and isinstance(node.value, dict) and "prefixItems" not in keywords:
            self._read(node, _Place((*place.path, EACH), kinds=frozenset(), description=place.description))
        elif key == "if":
            self._read_branches(keywords, place)
        elif key in ("anyOf", "oneOf") and (branch_or_none := self._nullable(key, node)):
            self._read(branch_or_none, replace(place, present=f"{x} != null"))
        elif key != "type":
            for test in self._conditions.tests(key, keywords, x):
                # A test that is about one kind is null, and so skipped, where the value is missing.
                self._add(node, replace(place, present="") if kind else place, key, test, guards)

    def _read_branches(self, keywords: Members, place: _Place) -> None:
        condition = self._conditions.holds(keywords["if"], reference(place.path), is_record=not place.path)
        for key, guard in {"then": condition, "else": f"not ({condition})"}.items():
            if key in keywords and guard not in ("false", "not (true)"):
                self._read(keywords[key], replace(place, guards=(*place.guards, guard)))

    def _nullable(self, key: str, node: Node) -> Node | None:
        """The other branch, if this only says "that or null"."""
        branches = list_of(node)
        others = [branch for branch in branches if _without_notes(branch) != {"type": "null"}]
        if len(branches) != 2 or len(others) != 1:
            return None
        kinds = kinds_of(self._document.keywords(others[0]))
        return others[0] if key == "anyOf" or (kinds and "null" not in kinds) else None

    def _add(self, origin: Node, place: _Place, aspect: str, test: str, guards: tuple[str, ...]) -> None:
        if test != "true":
            subject = Subject(origin, place.path, place.description)
            self._table.rules.append(ImportedRule(subject, aspect, test, all_of([*guards, place.present])))


def _without_notes(schema: Node) -> object:
    plain = schema.plain()
    return {key: plain[key] for key in plain.keys() - {"title", "description"}} if isinstance(plain, dict) else plain

"""The types, lookups and templates of a rule set and of the files that it includes."""

import pathlib
from dataclasses import dataclass, field
from typing import TypeVar

from rulestream.config.yaml import Document
from rulestream.config.yaml_nodes import Node
from rulestream.expr.lookups import Lookup
from rulestream.expr.paths import Path
from rulestream.expr.reach import Outside, is_within_reach, out_of_reach
from rulestream.expr.types import DeclaredType
from rulestream.rules.lookup_sources import fill_lookup
from rulestream.rules.model import LibraryModel, LookupModel, TemplateModel, TypeModel
from rulestream.rules.reading import Reading, entries, items
from rulestream.rules.templates import Template

MAX_INCLUDE_DEPTH = 100

Key = TypeVar("Key")
Declared = TypeVar("Declared")


@dataclass
class Declarations:
    reading: Reading
    types: dict[Path, DeclaredType] = field(default_factory=dict)
    lookups: dict[str, Lookup] = field(default_factory=dict)
    templates: dict[str, Template] = field(default_factory=dict)
    _included: set[pathlib.Path] = field(default_factory=set)

    def add_file(self, root: Node, depth: int = 0) -> None:
        self._included.add(root.source.file.resolve())
        for node in items(root, "include"):
            self._include(node, depth + 1)
        for node in entries(root, "types").values():
            path, declared = self.reading.path(node.key or node), self._type(node)
            if path is not None and declared and self.types.get(path) != declared:
                self._declare(self.types, path, declared, node)
        for name, node in entries(root, "lookups").items():
            self._declare(self.lookups, name, self._lookup(name, node), node)
        for name, node in entries(root, "templates").items():
            if model := self.reading.check(TemplateModel, node):
                self._declare(self.templates, name, Template(name, model.params, node["rule"]), node)

    def _include(self, node: Node, depth: int) -> None:
        file = self.reading.file(node)
        if file.resolve() in self._included:
            return
        if depth > MAX_INCLUDE_DEPTH:
            self.reading.fault(node, f"includes go at most {MAX_INCLUDE_DEPTH} deep; include this file higher up")
        elif document := self.reading.attempt(node, lambda: Document.read(file)):
            self.reading.faults += document.faults
            self.reading.check(LibraryModel, document.root)
            self.add_file(document.root, depth)

    def _declare(self, known: dict[Key, Declared], key: Key, declared: Declared, node: Node) -> None:
        if key in known:
            self.reading.fault(node.key or node, "this is declared twice, here or in an included file; keep one")
        known[key] = declared

    def _type(self, node: Node) -> DeclaredType | None:
        if not isinstance(node.value, dict):
            return self.reading.attempt(node, lambda: DeclaredType.parse(str(node.value)))
        model = self.reading.check(TypeModel, node)
        if model is None:
            return None
        details = model.model_dump(exclude={"type"}, exclude_none=True)
        return self.reading.attempt(node, lambda: DeclaredType.parse(model.type, **details))

    def _lookup(self, name: str, node: Node) -> Lookup:
        model = self.reading.check(LookupModel, node)
        if model is None:
            return Lookup(name)
        lookup = Lookup(name, model.topic, model.key, model.value)
        sources = [key for key in ("values", "file", "topic") if key in node.value]
        if len(sources) != 1:
            self.reading.fault(node.key or node, "a lookup has one of values, file and topic")
        elif model.types and model.file is None:
            self.reading.fault(node["types"], "types are for a lookup's file; remove them")
        elif model.topic is not None and not is_within_reach(wanted := Outside("topic", model.topic)):
            self.reading.fault(node["topic"], out_of_reach(wanted))
        elif model.file is not None:
            file = self.reading.file(node["file"])
            types = {column: found for column, of in entries(node, "types").items() if (found := self._type(of))}
            self.reading.attempt(node["file"], lambda: fill_lookup(lookup, file, types))
        for key, value in (model.values or {}).items():
            lookup.put(key, value)
        return lookup

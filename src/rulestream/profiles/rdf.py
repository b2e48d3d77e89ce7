"""The catalogue as RDF."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from urllib.parse import quote

from rdflib import RDF, RDFS, Graph, Literal, Namespace, URIRef

from rulestream.profiles.catalogue import CatalogueEntry, CatalogueSource
from rulestream.profiles.model import FieldProfile, NumberSummary

TERMS = Namespace("urn:rulestream:catalogue:1#")
_STATISTICS = (
    "role", "basic_type", "data_type", "count", "nulls", "null_share", "distinct", "uniqueness", "key_candidate",
    *NumberSummary.model_fields, "digits", "decimals", "estimated", "sensitive",
)  # fmt: skip


def turtle(sources: Iterable[CatalogueSource]) -> str:
    graph = Graph()
    graph.bind("rs", TERMS)
    for source in sources:
        node = _within(f"urn:rulestream:{source.origin.kind}", source.origin.name)
        scores = {"conformance": source.conformance, "completeness": source.completeness}
        _describe(graph, node, "Source", {"name": source.origin.name, "kind": source.origin.kind, **scores})
        for entry in source.entries:
            graph.add((node, TERMS.table, _add_table(graph, node, entry)))
    return graph.serialize(format="turtle")


def _add_table(graph: Graph, source: URIRef, entry: CatalogueEntry) -> URIRef:
    profile = entry.profile
    table = _within(source, profile.table + (f"@{entry.watch}" if entry.watch else ""))
    scores = {"conformance": entry.conformance, "completeness": entry.completeness}
    _describe(
        graph, table, "Table", {"name": profile.table, "watch": entry.watch, "records": profile.records, **scores}
    )
    for name, field in profile.fields.items():
        node = _within(table, name)
        scores = {"conformance": entry.scores.get(name), "completeness": 1 - field.null_share}
        _describe(graph, node, "Field", {"name": name, **scores})
        graph.add((table, TERMS.field, node))
        graph.add((node, TERMS.profile, _add_profile(graph, URIRef(f"{node}#profile"), field)))
    for name in profile.primary_key:
        graph.add((table, TERMS.primaryKey, _within(table, name)))
    for number, key in enumerate(profile.foreign_keys, 1):
        node, parent = URIRef(f"{table}#key{number}"), _within(source, key.table)
        _describe(graph, node, "ForeignKey", {})
        graph.add((table, TERMS.foreignKey, node))
        graph.add((node, TERMS.references, parent))
        for name, target in zip(key.fields, key.references, strict=False):
            graph.add((node, TERMS.keyField, _within(table, name)))
            graph.add((_within(table, name), TERMS.references, _within(parent, target)))
    return table


def _add_profile(graph: Graph, node: URIRef, field: FieldProfile) -> URIRef:
    _describe(graph, node, "Profile", {name: getattr(field, name) for name in _STATISTICS})
    parts: dict[str, list[Mapping[str, object]]] = {
        "FrequentValue": [{"value": value, "count": count} for value, count in field.frequent.items()],
        "Pattern": [{"value": pattern, "share": share} for pattern, share in field.patterns.items()],
    }
    if classes := field.histogram:
        parts["HistogramClass"] = [
            {"start": classes.start + step * classes.width, "width": classes.width, "count": count}
            for step, count in enumerate(classes.counts)
        ]
    for kind, members in parts.items():
        for number, facts in enumerate(members, 1):
            member = URIRef(f"{node}/{kind}/{number}")
            _describe(graph, member, kind, facts)
            graph.add((node, TERMS[kind[0].lower() + kind[1:]], member))
    return node


def _describe(graph: Graph, node: URIRef, kind: str, facts: Mapping[str, object]) -> None:
    graph.add((node, RDF.type, TERMS[kind]))
    for name, value in facts.items():
        first, *others = name.split("_")
        if value is not None:
            # Turtle's short form of a double has only seven digits here.
            exact = Decimal(repr(value)) if isinstance(value, float) else value
            graph.add((node, TERMS[first + "".join(map(str.title, others))], Literal(exact)))
    if "name" in facts:
        graph.add((node, RDFS.label, Literal(facts["name"])))


def _within(outer: str, name: str) -> URIRef:
    return URIRef(f"{outer}:{quote(name, safe='')}")

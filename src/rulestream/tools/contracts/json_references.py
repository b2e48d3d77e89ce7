"""A JSON Schema document: its draft, the keywords that count in it, and where its references lead."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urldefrag, urljoin

from rulestream.config.yaml_nodes import Node
from rulestream.errors import SetupError
from rulestream.rules.json_schema.references import pointer_steps
from rulestream.tools.contracts.model import Contract, UntranslatableError
from rulestream.tools.contracts.nodes import Members, mapping_of, text_of

USE_CONFORMS = "check the whole schema with a `conforms` rule"

_MOST_SCHEMAS = 20_000
_DEEPEST_REFERENCE = 30
_LATEST = 2020
_NOTES = re.compile(
    r"\$(schema|id|anchor|dynamicAnchor|recursiveAnchor|comment|defs|vocabulary)|id|definitions|title|description"
    r"|default|examples?|deprecated|deprecationMessage|markdownDescription|(markdownE|e)numDescriptions"
    r"|readOnly|writeOnly|content(Encoding|MediaType|Schema)|x-.*|connect\..*"
)
_DRAFTS = {
    **dict.fromkeys(["const", "contains", "propertyNames"], (6, _LATEST)),
    **dict.fromkeys(["if", "then", "else"], (7, _LATEST)),
    **dict.fromkeys(["dependentRequired", "dependentSchemas", "minContains", "maxContains"], (2019, _LATEST)),
    "prefixItems": (2020, _LATEST),
    "additionalItems": (4, 2019),
    "dependencies": (4, 7),
}
"""The first and the last draft that has each keyword."""


class SchemaDocument:
    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        dialect = re.search(r"draft[-/]([0-9]+)", text_of(contract.root.child("$schema")))
        self._draft = int(dialect[1]) if dialect else None
        if self._draft is not None and self._draft < 4:
            raise SetupError(f"{contract.root.source.file}: import reads JSON Schema from draft 4 on")
        self._named = {"": contract.root}
        self._bases: dict[Node, str] = {}
        self._open = [contract.root]
        self._visits = 0
        self._index(contract.root, "")

    def keywords(self, schema: Node) -> Members:
        """Those that constrain a value. One that the draft ignores is listed, since its author expects more of it."""
        self._visits += 1
        if self._visits > _MOST_SCHEMAS:
            raise UntranslatableError(schema, f"with references followed, there are over {_MOST_SCHEMAS:,} schemas")
        members = {} if schema.value is True else mapping_of(schema)
        keywords = {key: node for key, node in members.items() if not _NOTES.fullmatch(key)}
        for key in list(keywords) if self._draft else ():
            first, last = _DRAFTS.get(key, (4, _LATEST))
            if not first <= (self._draft or first) <= last:
                self._contract.omit(keywords.pop(key), f"{key} has no effect in this schema's draft")
            elif self._draft in (4, 6, 7) and "$ref" in keywords and key != "$ref":
                self._contract.omit(keywords.pop(key), f"beside $ref, {key} has no effect in this schema's draft")
        return keywords

    def omit_unknown(self, key: str, node: Node, known: list[str]) -> None:
        self._contract.omit_unknown({key: node}, known)

    @contextmanager
    def following(self, reference: Node) -> Iterator[Node]:
        target = self._target(reference)
        if target in self._open:
            raise UntranslatableError(reference, f"this reference is recursive; {USE_CONFORMS}")
        if len(self._open) > _DEEPEST_REFERENCE:
            raise UntranslatableError(reference, f"references are nested over {_DEEPEST_REFERENCE} deep here")
        self._open.append(target)
        try:
            yield target
        finally:
            self._open.pop()

    def _target(self, reference: Node) -> Node:
        address, fragment = _resolved(self._bases[reference], text_of(reference))
        if address not in self._named:
            raise UntranslatableError(
                reference, f"{address} is another file; put its schema under $defs, or {USE_CONFORMS}"
            )
        is_pointer = fragment.startswith("/") or not fragment
        found = self._named.get(address if is_pointer else f"{address}#{fragment}")
        for step in pointer_steps(fragment) if is_pointer else ():
            found = found and found.child(int(step) if isinstance(found.value, list) and step.isdecimal() else step)
        if found is None:
            raise UntranslatableError(reference, f"nothing is at {reference.value}")
        return found

    def _index(self, node: Node, base: str) -> None:
        identifier = node.child("id" if self._draft == 4 else "$id")
        is_ignored = self._draft in (4, 6, 7) and node.child("$ref") and node is not self._contract.root
        if identifier and isinstance(identifier.value, str) and not is_ignored:
            base, fragment = _resolved(base, identifier.value)
            self._named.setdefault(f"{base}#{fragment}" if fragment else base, node)
        if (anchor := node.child("$anchor")) and isinstance(anchor.value, str):
            self._named[f"{base}#{anchor.value}"] = node
        self._bases[node] = base
        members = node.value.values() if isinstance(node.value, dict) else node.value
        for member in members if isinstance(node.value, dict | list) else ():
            self._index(member, base)


def _resolved(base: str, reference: str) -> tuple[str, str]:
    """The address and the fragment."""
    if reference.startswith("#"):  # urljoin would drop a base such as urn:x
        return base, unquote(reference[1:])
    try:
        address, fragment = urldefrag(urljoin(base, reference))
    except ValueError:
        return reference, ""
    return address, unquote(fragment)

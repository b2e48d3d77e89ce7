"""A JSON Schema as one expression, for where it cannot be a list of rules: under `anyOf`, `not` or `if`."""

from collections.abc import Iterator
from itertools import count

from rulestream.config.yaml_nodes import Node
from rulestream.tools.contracts.expressions import (
    KIND_OF_OPTION,
    all_of,
    any_of,
    has_kind,
    literal,
    matches,
    member,
    option_tests,
)
from rulestream.tools.contracts.json_references import USE_CONFORMS, SchemaDocument
from rulestream.tools.contracts.model import UntranslatableError
from rulestream.tools.contracts.nodes import Members, list_of, mapping_of, number_of, one_or_more, text_of, value_of
from rulestream.tools.contracts.patterns import from_ecma, search

_KINDS = {"string": "text", "array": "list"} | {
    name: name for name in ("null", "boolean", "integer", "number", "object")
}
_OF_LISTS = ("items", "prefixItems", "additionalItems", "contains", "minContains", "maxContains")
_DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
_OF_OBJECTS = ("properties", "patternProperties", "additionalProperties", "propertyNames", *_DEPENDENCIES)
_OF_ANY = ("type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_UNSUPPORTED = ("unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef")
_KIND_OF_KEYWORD = KIND_OF_OPTION | dict.fromkeys(_OF_LISTS, "list") | dict.fromkeys(_OF_OBJECTS, "object")


def kind_of_keyword(key: str) -> str | None:
    return _KIND_OF_KEYWORD.get(key)


def kinds_of(keywords: Members) -> list[str]:
    """The schema's `type`, in the words of `has_kind`."""
    names = one_or_more(keywords["type"]) if "type" in keywords else []
    for name in names:
        if text_of(name) not in _KINDS:
            raise UntranslatableError(name, f"{name.value} is not a type of JSON Schema")
    return [_KINDS[name.value] for name in names]


class SchemaConditions:
    """A condition is whole or untranslatable: under `not`, leaving out a part would fail good rows."""

    def __init__(self, document: SchemaDocument) -> None:
        self._document = document

    def holds(self, schema: Node, x: str, *, is_record: bool = False) -> str:
        """True or false for any value of `x`, and never null or an error."""
        if schema.value is False:
            return "false"
        keywords = self._document.keywords(schema)
        kinds = kinds_of(keywords)
        known = {"object"} if is_record else {"number" if kind == "integer" else kind for kind in kinds}
        by_kind: dict[str | None, list[str]] = {None: [has_kind(x, kinds)] if kinds else []}
        for key in keywords:
            kind = kind_of_keyword(key)
            by_kind.setdefault(None if known == {kind} else kind, []).extend(self.tests(key, keywords, x))
        return all_of(
            any_of([f"type_of({x}) != '{kind}'", all_of(tests)]) if kind else all_of(tests)
            for kind, tests in by_kind.items()
        )

    def tests(self, key: str, keywords: Members, x: str) -> Iterator[str]:
        """For a keyword that is about one kind, they expect `x` to be of that kind."""
        if key in KIND_OF_OPTION:
            yield from option_tests(key, keywords, x)
        elif key in _OF_LISTS:
            yield from self._of_list(key, keywords, x)
        elif key in _OF_OBJECTS:
            yield from self._of_object(key, keywords, x)
        elif key in _OF_ANY:
            yield from self._of_any(key, keywords, x)
        elif key in _UNSUPPORTED:
            raise UntranslatableError(keywords[key], f"no rule has the meaning of {key}; {USE_CONFORMS}")
        else:
            self._document.omit_unknown(key, keywords[key], [*_KIND_OF_KEYWORD, *_OF_ANY])

    def _of_any(self, key: str, keywords: Members, x: str) -> Iterator[str]:
        node = keywords[key]
        if key in ("enum", "const"):
            values = [value_of(each) for each in (list_of(node) if key == "enum" else [node])]
            test = f"{x} == {literal(values[0])}" if len(values) == 1 else f"{x} in {literal(values)}"
            yield test if None in values else f"{x} != null and {test}"
        elif key == "$ref":
            with self._document.following(node) as target:
                test = self.holds(target, x)
            yield test
        elif key == "not":
            yield f"not ({self.holds(node, x)})"
        elif key == "if":
            then, otherwise = (
                self.holds(keywords[each], x) if each in keywords else "true" for each in ("then", "else")
            )
            yield f"(({then}) if ({self.holds(node, x)}) else ({otherwise}))"
        elif key in ("allOf", "anyOf", "oneOf"):
            branches = [self.holds(branch, x) for branch in list_of(node)]
            exactly_one = f"len([met for met in [{', '.join(branches)}] if met]) == 1"
            yield {"allOf": all_of(branches), "anyOf": any_of(branches), "oneOf": exactly_one}[key]

    def _of_list(self, key: str, keywords: Members, x: str) -> Iterator[str]:
        node, item = keywords[key], _variable("item", x)
        leading = keywords.get("items" if key == "additionalItems" else "prefixItems")
        if key == "contains":
            found = f"len([{item} for {item} in {x} if {self.holds(node, item)}])"
            yield f"{found} >= {literal(number_of(keywords['minContains'])) if 'minContains' in keywords else 1}"
            if "maxContains" in keywords:
                yield f"{found} <= {literal(number_of(keywords['maxContains']))}"
        elif key.endswith("Contains"):
            return
        elif isinstance(node.value, list):
            for index, schema in enumerate(node.value):
                yield any_of([f"len({x}) <= {index}", self.holds(schema, f"{x}[{index}]")])
        elif leading and isinstance(leading.value, list):
            if node.value is False:
                yield f"len({x}) <= {len(leading.value)}"
            elif self.holds(node, item) != "true":
                raise UntranslatableError(node, "a rule cannot go through only the later members of a list")
        elif key == "items":
            yield _for_all(self.holds(node, item), item, x)

    def _of_object(self, key: str, keywords: Members, x: str) -> Iterator[str]:
        node, name = keywords[key], _variable("name", x)
        if key == "propertyNames":
            yield _for_all(self.holds(node, name), name, f"keys({x})")
        elif key == "additionalProperties":
            listed = list(mapping_of(keywords.get("properties")))
            known = [_name_test(each, name) for each in mapping_of(keywords.get("patternProperties")).values()]
            known += [f"{name} in {literal(listed)}"] if listed else []
            yield _for_all(any_of([*known, self.holds(node, f"{x}[{name}]")]), name, f"keys({x})")
        elif key == "patternProperties":
            for schema in mapping_of(node).values():
                test = any_of([f"not {_name_test(schema, name)}", self.holds(schema, f"{x}[{name}]")])
                yield _for_all(test, name, f"keys({x})")
        else:
            for field, schema in mapping_of(node).items():
                if key != "properties" and isinstance(schema.value, list):
                    test = all_of(f"{literal(text_of(other))} in {x}" for other in schema.value)
                else:
                    test = self.holds(schema, member(x, field) if key == "properties" else x)
                yield any_of([f"{literal(field)} not in {x}", test])


def _name_test(schema: Node, name: str) -> str:
    """For a member of `patternProperties`, whose key is the pattern."""
    assert schema.key
    return matches(name, search(from_ecma(schema.key), schema.key))


def _variable(word: str, x: str) -> str:
    """A name that hides nothing that `x` reads."""
    return next(name for number in count(1) if (name := f"{word}{number if number > 1 else ''}") not in x)


def _for_all(test: str, variable: str, members: str) -> str:
    return "true" if test == "true" else f"all({test} for {variable} in {members})"

"""The files of a rule set's tests: their model, and finding and loading them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from rulestream.config.yaml import Document, StrictModel
from rulestream.errors import SetupError
from rulestream.expr.paths import parse_place
from rulestream.expr.times import parse_timestamp
from rulestream.formatting import did_you_mean
from rulestream.rules.loader import load_ruleset
from rulestream.rules.model import FORMAT, Format
from rulestream.rules.protection import ENTRY_NAME
from rulestream.rules.ruleset import RuleSet
from rulestream.tools.places import is_one_place

EntryStatus: TypeAlias = Literal["PASS", "WARN", "FAIL", "SKIP"]


def _moment(text: Any) -> Any:
    if not (isinstance(text, str) and (moment := parse_timestamp(text))):
        raise ValueError("write a time like 2024-01-31 or 2024-01-31T17:30:00Z")
    return moment


def _as_mapping(value: Any) -> Any:
    return {"status": value} if isinstance(value, str) else value


Moment: TypeAlias = Annotated[Any, BeforeValidator(_moment, json_schema_input_type=str)]


class ExpectedEntry(StrictModel):
    """What is left out is not looked at, except that an error has to be expected."""

    status: EntryStatus | None = None
    path: str | None = None
    row: int | None = None
    message: str | None = None
    error: str | None = None
    """Some words of it."""
    reason: Literal["null", "unavailable"] | None = None


Expected: TypeAlias = Annotated[
    ExpectedEntry, BeforeValidator(_as_mapping, json_schema_input_type=EntryStatus | ExpectedEntry)
]


class OriginModel(StrictModel):
    partition: int | None = None
    offset: int | None = None
    database: str | None = None
    schema_: str | None = Field(default=None, alias="schema")
    table: str | None = None


class RecordModel(StrictModel):
    record: dict[str, Any]
    """As JSON would bring it."""
    op: Literal["insert", "update", "snapshot", "delete"] | None = None
    """Makes it a change record. An update without `before` is one that came without its old row."""
    before: dict[str, Any] | None = None
    """The row before an update."""
    key: Any = None
    headers: dict[str, str | None] | None = None
    topic: str | None = None
    timestamp: Moment = None
    origin: OriginModel = OriginModel()
    """What origin() returns, besides the topic. A database, a schema or a table makes it a change record."""


class CaseModel(RecordModel):
    name: str
    earlier: list[RecordModel] = Field(default_factory=list)
    """Records that arrive before this one, for `history` and `unique`."""
    now: Moment = None
    """What now() returns."""
    status: Literal["PASS", "WARN", "FAIL"] | None = None
    """The record's."""
    results: dict[str, Expected | list[Expected]] = Field(default_factory=dict)
    """By a rule's full name: its worst entry, or a list of all its entries."""
    fields: dict[str, Any] = Field(default_factory=dict)
    """By place, as in items[0].qty: the value after the rules."""


class SuiteModel(StrictModel):
    """The tests of a rulestream rule set."""

    format: Format = FORMAT
    ruleset: str | None = None
    """Its file, if that is not this one's name without `.test`."""
    now: Moment = None
    """What now() returns, unless a test says otherwise."""
    lookups: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The entries of lookups that a topic would fill. With `many`, each is a list of rows."""
    tests: list[CaseModel] = Field(min_length=1)


_TEST_ENDING = re.compile(r"\.test(?=\.ya?ml$)")
_NOT_OURS = ("node_modules", "site-packages")


@dataclass(frozen=True)
class RuleTestSuite:
    document: Document
    model: SuiteModel
    ruleset: RuleSet


def find_suites(paths: Iterable[Path]) -> list[Path]:
    """Each path is a file of tests, a rule set with one beside it, or a folder to search."""
    return list(dict.fromkeys(found for path in paths for found in _suites_at(path)))


def load_suite(document: Document) -> RuleTestSuite:
    """Raises SetupError."""
    model = document.validate(SuiteModel)
    file = document.path.parent / (model.ruleset or _TEST_ENDING.sub("", document.path.name)).replace("\\", "/")
    if model.ruleset is None and not file.exists():
        file = file.with_suffix(".yml" if file.suffix == ".yaml" else ".yaml")
    if not file.exists():
        document.report(["ruleset"], f"there is no {file.with_suffix('').name}.yaml; name the rule set with `ruleset:`")
        document.raise_if_invalid()
    ruleset = load_ruleset(file)
    _fill_lookups(document, model, ruleset)
    for number, case in enumerate(model.tests):
        if any(case.name == earlier.name for earlier in model.tests[:number]):
            document.report(("tests", number, "name"), "an earlier test has this name; rename one")
        for at, problem in _errors_in(case, ruleset):
            document.report(("tests", number, *at), problem)
    document.raise_if_invalid()
    return RuleTestSuite(document, model, ruleset)


def _suites_at(path: Path) -> list[Path]:
    if path.is_dir():
        found = [file for file in sorted(path.rglob("*.test.y*ml")) if _is_ours(file.relative_to(path))]
        if not found:
            raise SetupError(f"there are no tests in {path.resolve()}; those of orders.yaml go in orders.test.yaml")
        return found
    if _TEST_ENDING.search(path.name) or not path.exists():
        return [path]
    beside = [path.with_suffix(f".test{ending}") for ending in (".yaml", ".yml")]
    if found := [file for file in beside if file.exists()]:
        return found
    raise SetupError(f"{path} has no tests; write them in {beside[0]}")


def _is_ours(file: Path) -> bool:
    return not any(part.startswith(".") or part in _NOT_OURS for part in file.parts)


def _fill_lookups(document: Document, model: SuiteModel, ruleset: RuleSet) -> None:
    from_topics = {name: lookup for name, lookup in ruleset.lookups.items() if lookup.topic}
    for name, entries in model.lookups.items():
        if name not in from_topics:
            document.report(("lookups", name), f"no topic fills a lookup {name}{did_you_mean(name, from_topics)}")
            continue
        for key, entry in entries.items():
            try:
                from_topics[name].put_written(key, entry)
            except ValueError as error:
                document.report(("lookups", name, key), str(error))


def _errors_in(case: CaseModel, ruleset: RuleSet) -> Iterator[tuple[tuple[str, ...], str]]:
    if not (case.status or case.results or case.fields):
        yield (), "this test expects nothing; add status, results or fields"
    if case.op == "delete":
        yield ("op",), "no rules run on a delete; it belongs under `earlier`"
    if case.before is not None and case.op not in (None, "update"):
        yield ("before",), "only an update has a row before it"
    names = [rule.name for rule in ruleset.rules if rule.has_entry]
    known = {rule.name for rule in ruleset.rules} | ({ENTRY_NAME} if ruleset.protections else set())
    for name in case.results.keys() - known:
        in_groups = [full for full in names if full.endswith(f"/{name}")]
        hint = f"; did you mean {in_groups[0]}?" if in_groups else did_you_mean(name, names)
        yield ("results", name), f"{ruleset.name} has no rule {name}{hint}"
    for name, expected in case.results.items():
        if ExpectedEntry() in (expected if isinstance(expected, list) else [expected]):
            yield ("results", name), "this expects nothing; give a status"
    for text in case.fields:
        try:
            if not is_one_place(parse_place(text)):
                yield ("fields", text), "name one element, as in items[0]"
        except ValueError as error:
            yield ("fields", text), str(error).replace("names and [*]", "names and indexes")

"""Finding and loading files of tests."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rulestream.config.yaml import Document
from rulestream.errors import SetupError
from rulestream.expr.paths import parse_place
from rulestream.expr.suggest import did_you_mean
from rulestream.rules.loader import load_ruleset
from rulestream.rules.ruleset import RuleSet
from rulestream.tools.places import is_one_place
from rulestream.tools.testing.model import CaseModel, ExpectedEntry, SuiteModel

_TEST_ENDING = re.compile(r"\.test(?=\.ya?ml$)")
_NOT_OURS = ("node_modules", "site-packages")


@dataclass(frozen=True)
class Suite:
    document: Document
    model: SuiteModel
    ruleset: RuleSet


def find_suites(paths: Iterable[Path]) -> list[Path]:
    """Each path is a file of tests, a rule set with one beside it, or a folder to search."""
    return list(dict.fromkeys(found for path in paths for found in _suites_at(path)))


def load_suite(document: Document) -> Suite:
    """Raises SetupError."""
    model = document.validate(SuiteModel)
    file = document.path.parent / (model.ruleset or _TEST_ENDING.sub("", document.path.name)).replace("\\", "/")
    if model.ruleset is None and not file.exists():
        file = file.with_suffix(".yml" if file.suffix == ".yaml" else ".yaml")
    if not file.exists():
        document.fault(["ruleset"], f"there is no {file.with_suffix('').name}.yaml; name the rule set with `ruleset:`")
        document.refuse_if_faulty()
    ruleset = load_ruleset(file)
    _fill_lookups(document, model, ruleset)
    for number, case in enumerate(model.tests):
        if any(case.name == earlier.name for earlier in model.tests[:number]):
            document.fault(("tests", number, "name"), "an earlier test has this name; rename one")
        for at, problem in _faults(case, ruleset):
            document.fault(("tests", number, *at), problem)
    document.refuse_if_faulty()
    return Suite(document, model, ruleset)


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
            document.fault(("lookups", name), f"no topic fills a lookup {name}{did_you_mean(name, from_topics)}")
            continue
        for key, row in entries.items():
            from_topics[name].put(key, row)


def _faults(case: CaseModel, ruleset: RuleSet) -> Iterator[tuple[tuple[str, ...], str]]:
    if not (case.status or case.results or case.fields):
        yield (), "this test expects nothing; add status, results or fields"
    if case.before is not None and case.op not in (None, "update"):
        yield ("before",), "only an update has a row before it"
    names = [rule.name for rule in ruleset.rules if rule.has_entry]
    for name in case.results.keys() - {rule.name for rule in ruleset.rules}:
        in_groups = [full for full in names if full.endswith(f"/{name}")]
        mend = f"; did you mean {in_groups[0]}?" if in_groups else did_you_mean(name, names)
        yield ("results", name), f"{ruleset.name} has no rule {name}{mend}"
    for name, expected in case.results.items():
        if ExpectedEntry() in (expected if isinstance(expected, list) else [expected]):
            yield ("results", name), "this expects nothing; give a status"
    for text in case.fields:
        try:
            if not is_one_place(parse_place(text)):
                yield ("fields", text), "name one element, as in items[0]"
        except ValueError as error:
            yield ("fields", text), str(error).replace("names and [*]", "names and indexes")

"""Variants of the workload's rule set, written to a folder."""

from ruamel.yaml import YAML

from benchmarks.workload import RULESET
from benchmarks.workload.change_records import DECIMALS

RULES = 20
"""That give results: a group counts only if it has an entry of its own."""


def repeated(folder, times):
    """Every stage that many times over. Each round adds fields of its own, so it costs what the first does."""
    ruleset = _loaded(RULESET.read_text())
    for number in range(2, times + 1):
        text = RULESET.read_text()
        for field in ("channel_name", "line_total", "field: priority"):
            text = text.replace(field, f"{field}_{number}")
        again = _loaded(text)
        ruleset["types"] |= again["types"]
        for stage in again["stages"]:
            for named in (stage, *stage["rules"]):
                named["name"] += f"-{number}"
            ruleset["stages"].append(stage)
    return _written(folder / f"orders-{times}.yaml", ruleset)


def without_patterns(folder):
    ruleset = _loaded(RULESET.read_text())
    for stage in ruleset["stages"]:
        stage["rules"] = [rule for rule in stage["rules"] if "matches(" not in rule.get("test", "")]
    return _written(folder / "orders-without-patterns.yaml", ruleset)


def with_base64_decimals(folder):
    ruleset = _loaded(RULESET.read_text())
    ruleset["types"] = {path: {"type": "decimal", "scale": 2, "encoding": "base64"} for path in DECIMALS}
    return _written(folder / "orders-base64.yaml", ruleset)


def with_callbacks(folder):
    """With functions that have no native form."""
    tests = ["len(sha256(order_id)) == 64", "regex_extract(order_id, '[0-9]+') != ''", "not is_iban(customer.city)"]
    return _with_tests(folder / "orders-callbacks.yaml", tests)


def with_an_error(folder):
    """In the last rule, so that the native engine does the most work before it declines."""
    return _with_tests(folder / "orders-error.yaml", ["number(currency) > 0"])


def _with_tests(path, tests):
    ruleset = _loaded(RULESET.read_text())
    ruleset["stages"][-1]["rules"] += [{"name": f"more-{number}", "test": test} for number, test in enumerate(tests)]
    return _written(path, ruleset)


def _loaded(text):
    return YAML(typ="safe", pure=True).load(text)


def _written(path, ruleset):
    YAML(typ="safe", pure=True).dump(ruleset, path)
    return path

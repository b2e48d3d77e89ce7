"""Finds rules and tags that routes name and rule sets lack, since such a route would stay silent."""

from collections.abc import Iterator
from pathlib import Path

from rulestream.alerts.choice import is_named
from rulestream.alerts.settings import RouteSettings
from rulestream.errors import SetupError
from rulestream.expr.suggest import did_you_mean
from rulestream.rules.loader import load_ruleset
from rulestream.settings.model import Settings


def unknown_names(routes: list[RouteSettings], settings: Settings) -> Iterator[str]:
    """Only warnings: the name may be a finding's or an older version's, and the sidecar need not have the files."""
    for route in routes:
        named = [each.ruleset for each in route.pipelines(settings) if route.rule or route.tag]
        paths = {path for each in named for path in ([each] if isinstance(each, Path) else each.values())}
        try:
            rules = [rule for path in paths for rule in load_ruleset(path).rules]
        except SetupError:
            continue
        names, tags = [rule.name for rule in rules], {tag for rule in rules for tag in rule.tags}
        for pattern in route.rule if rules else ():
            if not any(is_named(name, [pattern]) for name in names):
                yield f"route {route.name}: no rule set has the rule {pattern}{did_you_mean(pattern, names)}"
        for tag in route.tag if rules else ():
            if tag not in tags:
                yield f"route {route.name}: no rule has the tag {tag}{did_you_mean(tag, tags)}"

"""Fills the templates in. Whatever they are given is escaped."""

from functools import cache
from typing import Any

import jinja2

from rulestream.console.web.definitions import as_rule
from rulestream.console.web.spelling import as_json, as_yaml, fact, link, moment, number, sentence, share
from rulestream.mart.columns import storable
from rulestream.profiles.wording import counted

_FILTERS = (as_json, as_rule, as_yaml, counted, fact, moment, number, sentence, share)


def render(template: str, /, **values: Any) -> str:
    return storable(_environment().get_template(f"{template}.html").render(values))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rulestream.console"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {each.__name__: each for each in _FILTERS}
    environment.globals["link"] = link
    return environment

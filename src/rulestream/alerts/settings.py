"""The `alerts` section of the settings file."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rulestream.alerts.channels import AnyChannelSettings
from rulestream.alerts.channels.base import OneOrMore, Url
from rulestream.alerts.scope import Kind, Scope
from rulestream.config.durations import Seconds, parse_seconds
from rulestream.config.yaml import StrictModel
from rulestream.errors import SetupError
from rulestream.expr.parser import parse
from rulestream.expr.syntax import ExpressionError
from rulestream.formatting import did_you_mean
from rulestream.results.result import VIOLATION_STATUSES, Status, matches_name
from rulestream.rules.loader import load_ruleset
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import Name, PipelineSettings, Settings

_Problem: TypeAlias = tuple[tuple[str | int, ...], str]

RECORD_KINDS = ("result", "dead_letter")
_FILTERS = {"kind", "status", "rule", "tag", "when", "threshold"}


def _window_or_none(text: Any) -> float | None:
    try:
        return None if text == "none" else parse_seconds(text)
    except ValueError as error:
        raise ValueError(f"{error}; or none, for a message about each record") from None


def _checked_expression(text: str) -> str:
    try:
        parse(text)
    except ExpressionError as error:
        raise ValueError(str(error)) from None
    return text


def _share(value: Any) -> float:
    try:
        share = float(str(value).removesuffix("%")) / (100 if str(value).endswith("%") else 1)
    except ValueError:
        share = 0
    if not 0 < share <= 1:
        raise ValueError("a share is above 0 and at most 1: write 0.05 or 5%")
    return share


def _listed(value: Any) -> Any:
    listed = value if isinstance(value, list) else [value]
    if any(isinstance(each, str) for each in listed):
        raise ValueError("write keys and names, as in {rule: quantity} or {tag: [money, stock]}")
    return listed


def _narrowing(scope: Scope) -> Scope:
    if scope == Scope():
        raise ValueError("this would leave out everything; name a kind, pipeline, rule or tag")
    return scope


class ThresholdSettings(StrictModel):
    count: int | None = Field(default=None, gt=0)
    """Reached when this many records match within the window."""
    share: Annotated[float, BeforeValidator(_share, json_schema_input_type=float | str)] | None = None
    """Reached when this share of the window's records match: 0.05 or 5%."""
    min_records: int = Field(default=20, gt=0)
    """A share of fewer records than this does not reach the threshold."""
    window: Seconds = 300

    @model_validator(mode="after")
    def _has_one_measure(self) -> "ThresholdSettings":
        if (self.count is None) == (self.share is None):
            raise ValueError("a threshold has either a count or a share")
        if self.count and "min_records" in self.model_fields_set:
            raise ValueError("min_records goes with a share; remove it")
        return self


class RouteSettings(StrictModel):
    name: Name
    to: OneOrMore[str]
    """The names of channels."""
    kind: OneOrMore[Kind] = Field(default_factory=list)
    pipeline: OneOrMore[str] = Field(default_factory=list)
    status: OneOrMore[Status] = Field(default_factory=lambda: [Status.FAIL])
    rule: OneOrMore[str] = Field(default_factory=list)
    """Names of rules, groups or findings. `*` matches any text."""
    tag: OneOrMore[str] = Field(default_factory=list)
    when: Annotated[str, AfterValidator(_checked_expression)] | None = None
    """An expression on the output record."""
    digest: Annotated[float | None, BeforeValidator(_window_or_none, json_schema_input_type=str)] = 300
    """How often a rule may be reported; `none` sends a message for each record."""
    threshold: ThresholdSettings | None = None
    quiet: Seconds | None = None
    """Reports an input from which nothing has come for this long."""
    exceptions: Annotated[
        list[Annotated[Scope, AfterValidator(_narrowing)]],
        BeforeValidator(_listed, json_schema_input_type=Scope | list[Scope]),
    ] = Field(default_factory=list, alias="except")
    """What the route leaves out, such as `{rule: email}`, or a list of these."""
    start: Literal["earliest", "latest"] = "earliest"
    """Where a new route begins: `latest` skips the records that are there at its first start."""

    @property
    def is_no_data_only(self) -> bool:
        return self.quiet is not None and not _FILTERS & self.model_fields_set

    def accepts(self, kind: str) -> bool:
        return not self.is_no_data_only and not self.inapplicable_key(kind) and (not self.kind or kind in self.kind)

    @property
    def accepts_findings(self) -> bool:
        return any(self.accepts(kind) for kind in self.kind or ["check"] if kind not in RECORD_KINDS)

    def inapplicable_key(self, kind: str) -> str | None:
        """Returns a key of this route that filters on something that this kind does not have."""
        lacking = {"result": (), "dead_letter": ("rule", "tag", "when")}.get(kind, ("tag", "when", "threshold"))
        # A finding belongs to no pipeline, so a route for some pipelines accepts findings only if it says so.
        lacking += ("pipeline",) if kind not in (*RECORD_KINDS, *self.kind) else ()
        return next((key for key in lacking if getattr(self, key)), None)

    def pipelines(self, settings: Settings) -> list[PipelineSettings]:
        """Returns the pipelines whose topics it reads."""
        is_for_records = self.quiet or any(map(self.accepts, RECORD_KINDS))
        named = [each for each in settings.pipelines if is_for_records and each.name in (self.pipeline or [each.name])]
        return [each for each in named if not any(scope.covers_pipeline(each.name) for scope in self.exceptions)]


class AlertSettings(StrictModel):
    channels: Annotated[dict[Name, AnyChannelSettings], Field(min_length=1)]
    routes: list[RouteSettings] = Field(default_factory=list)
    console: Url | None = None
    """The console's address as readers of alerts reach it, for links."""


def alert_settings(file: SettingsFile) -> AlertSettings:
    """Raises SetupError, listing each error with its line."""
    file.load_plugins()
    alerts = file.section("alerts", AlertSettings)
    for number, route in enumerate(alerts.routes):
        for at, message in (*_wrong_names(route, alerts, file.settings), *_contradictions(route, file.settings)):
            file.report(("alerts", "routes", number, *at), message)
        if any(route.name == earlier.name for earlier in alerts.routes[:number]):
            file.report(("alerts", "routes", number, "name"), f"another route is named {route.name}")
    for name, channel in alerts.channels.items():
        if problem := channel.ca_file_problem(file.folder):
            file.report(("alerts", "channels", name, "ca_file"), problem)
    file.raise_if_invalid()
    return alerts


def unknown_names(routes: list[RouteSettings], settings: Settings) -> Iterator[str]:
    """Yields a warning for each rule or tag that a route names and no rule set has, since it would never match.

    These are not errors: a name may be a finding's or an older version's, and this service need not have the files.
    """
    for route in routes:
        with suppress(SetupError):
            for scope in (Scope.model_construct(rule=route.rule, tag=route.tag), *route.exceptions):
                yield from (f"route {route.name}: {each}" for each in unknown_rules(scope, route.pipelines(settings)))


def unknown_rules(scope: Scope, pipelines: list[PipelineSettings]) -> Iterator[str]:
    """Raises SetupError if the pipelines' rules do not load."""
    paths = {path for pipeline in pipelines for path in pipeline.ruleset_files} if scope.rule or scope.tag else ()
    if not (rules := [rule for path in paths for rule in load_ruleset(path).rules]):
        return
    names, tags = [rule.name for rule in rules], {tag for rule in rules for tag in rule.tags}
    for pattern in scope.rule:
        if not (named := [rule for rule in rules if matches_name(rule.name, [pattern])]):
            yield f"no rule set has the rule {pattern}{did_you_mean(pattern, names)}"
        elif all(rule.is_shadow for rule in named):
            yield f"{pattern} is a shadow rule, and raises no alerts"
    for tag in scope.tag:
        if tag not in tags:
            yield f"no rule has the tag {tag}{did_you_mean(tag, tags)}"


def _wrong_names(route: RouteSettings, alerts: AlertSettings, settings: Settings) -> Iterator[_Problem]:
    pipelines = [each.name for each in settings.pipelines]
    lists: list[tuple[tuple[str | int, ...], str, list[str], list[str]]] = [
        (("to",), "channel", route.to, list(alerts.channels)),
        (("pipeline",), "pipeline", route.pipeline, pipelines),
        *(
            (("except", at, "pipeline"), "pipeline", each.pipeline, pipelines)
            for at, each in enumerate(route.exceptions)
        ),
    ]
    for place, what, names, known in lists:
        for number, name in enumerate(names):
            if name not in known:
                hint = did_you_mean(name, known) or f"; the file has {', '.join(known) or 'none'}"
                yield (*place, number), f"there is no {what} {name}{hint}"
            elif name in names[:number]:
                yield (*place, number), f"{name} is listed twice"
    # With dots in both, two pairs could share a consumer group, and each would get half of the records.
    if "." in route.name:
        yield ("name",), "a route's name has no dot"


def _contradictions(route: RouteSettings, settings: Settings) -> Iterator[_Problem]:
    for kind in route.kind:
        if key := route.inapplicable_key(kind):
            yield (key,), f"{key} does not apply to the kind {kind}; give that kind a route of its own"
    if route.threshold and route.digest is None:
        yield ("digest",), "digest: none reports every record, and a threshold holds them back; remove one"
    pipelines = route.pipelines(settings)
    if not settings.pipelines and (route.quiet or not route.accepts_findings):
        yield (), "this route is about records, and the file has no pipelines"
    elif not (pipelines or route.accepts_findings):
        yield ("except",), "this leaves out every pipeline of the route"
    if pipelines and (route.tag or (route.rule and not route.accepts_findings)):
        needed = ("all", "violations") if VIOLATION_STATUSES.intersection(route.status) else ("all",)
        if not any(each.results in needed for each in pipelines):
            hint = f"give the pipeline results: {' or '.join(needed)}"
            yield ("tag" if route.tag else "rule",), f"no output lists the results that this would match; {hint}"

"""The `alerts` section of the settings file."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rulestream.alerts.channels.settings import ChannelSettings, OneOrMore, Url
from rulestream.config.yaml import StrictModel
from rulestream.expr.parser import parse
from rulestream.expr.syntax import ExpressionError
from rulestream.formatting import did_you_mean
from rulestream.results.result import Status
from rulestream.settings.durations import Seconds, parse_seconds
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import Name, PipelineSettings, Settings

Kind: TypeAlias = Literal["result", "dead_letter", "check", "profile"]
Fault: TypeAlias = tuple[tuple[str | int, ...], str]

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
    """Names of rules, groups or findings. `*` stands for any text."""
    tag: OneOrMore[str] = Field(default_factory=list)
    when: Annotated[str, AfterValidator(_checked_expression)] | None = None
    """An expression on the output record."""
    digest: Annotated[float | None, BeforeValidator(_window_or_none, json_schema_input_type=str)] = 300
    """How often a rule may be reported; `none` sends a message for each record."""
    threshold: ThresholdSettings | None = None
    quiet: Seconds | None = None
    """Reports an input from which nothing has come for this long."""

    @property
    def is_only_for_silence(self) -> bool:
        return self.quiet is not None and not _FILTERS & self.model_fields_set

    def takes(self, kind: str) -> bool:
        return not self.is_only_for_silence and not self.key_against(kind) and (not self.kind or kind in self.kind)

    @property
    def takes_findings(self) -> bool:
        return any(self.takes(kind) for kind in self.kind or ["check"] if kind not in RECORD_KINDS)

    def key_against(self, kind: str) -> str | None:
        """A key of this route that asks for something that this kind does not have."""
        lacking = {"result": (), "dead_letter": ("rule", "tag", "when")}.get(kind, ("tag", "when", "threshold"))
        # A finding belongs to no pipeline, so a route for some pipelines takes findings only if it says so.
        lacking += ("pipeline",) if kind not in (*RECORD_KINDS, *self.kind) else ()
        return next((key for key in lacking if getattr(self, key)), None)

    def pipelines(self, settings: Settings) -> list[PipelineSettings]:
        """Those whose topics it reads."""
        is_for_records = self.quiet or any(map(self.takes, RECORD_KINDS))
        return [each for each in settings.pipelines if is_for_records and each.name in (self.pipeline or [each.name])]


class AlertSettings(StrictModel):
    channels: Annotated[dict[Name, ChannelSettings], Field(min_length=1)]
    routes: list[RouteSettings] = Field(default_factory=list)
    console: Url | None = None
    """The console's address as readers of alerts reach it, for links."""


def alert_settings(file: SettingsFile) -> AlertSettings:
    """Raises SetupError, listing each fault with its line."""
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


def _wrong_names(route: RouteSettings, alerts: AlertSettings, settings: Settings) -> Iterator[Fault]:
    pipelines = [each.name for each in settings.pipelines]
    for key, what, known in (("to", "channel", list(alerts.channels)), ("pipeline", "pipeline", pipelines)):
        for number, name in enumerate(names := getattr(route, key)):
            if name not in known:
                mend = did_you_mean(name, known) or f"; the file has {', '.join(known) or 'none'}"
                yield (key, number), f"there is no {what} {name}{mend}"
            elif name in names[:number]:
                yield (key, number), f"{name} is listed twice"
    # With dots in both, two pairs could share a consumer group, and each would get half of the records.
    if "." in route.name:
        yield ("name",), "a route's name has no dot"


def _contradictions(route: RouteSettings, settings: Settings) -> Iterator[Fault]:
    for kind in route.kind:
        if key := route.key_against(kind):
            yield (key,), f"{key} does not apply to the kind {kind}; give that kind a route of its own"
    if route.threshold and route.digest is None:
        yield ("digest",), "digest: none reports every record, and a threshold holds them back; remove one"
    pipelines = route.pipelines(settings)
    if not settings.pipelines and (route.quiet or not route.takes_findings):
        yield (), "this route is about records, and the file has no pipelines"
    if pipelines and (route.tag or (route.rule and not route.takes_findings)):
        needed = ("all", "violations") if {Status.WARN, Status.FAIL} & {*route.status} else ("all",)
        if not any(each.results in needed for each in pipelines):
            mend = f"give the pipeline results: {' or '.join(needed)}"
            yield ("tag" if route.tag else "rule",), f"no output lists the results that this would choose; {mend}"

"""The settings sections that all services share, and the topic names, patterns and templates in them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry, RegistrySettings
from rulestream.config.yaml import StrictModel
from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean
from rulestream.settings.table_files import TABLE, TableFiles
from rulestream.state.settings import StateSettings

PLACEHOLDER = "{topic}"
_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


def is_pattern(text: str) -> bool:
    return text.startswith("^")


def checked_name(text: str) -> str:
    if not _NAME.fullmatch(text) or text in (".", ".."):
        raise ValueError("a name here has 1 to 249 letters, digits, dots, underscores and hyphens")
    return text


def checked_template(text: str) -> str:
    checked_name(text.replace(PLACEHOLDER, "x", 1))
    return text


def checked_input(text: str) -> str:
    if not is_pattern(text):
        try:
            return checked_name(text)
        except ValueError as error:
            raise ValueError(f"{error}; a pattern starts with ^") from None
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"this is not a valid pattern: {error}") from None
    return text


def fill_template(template: str, topic: str) -> str:
    return template.replace(PLACEHOLDER, topic)


def _match_template(template: str, name: str) -> str | None:
    """Returns the topic that fills the template to make `name`, if there is one."""
    start, _, end = template.partition(PLACEHOLDER)
    fits = name.startswith(start) and name.endswith(end) and len(name) > len(start + end)
    return name.removeprefix(start).removesuffix(end) if fits else None


@dataclass(frozen=True)
class TopicSelector:
    """Selects topics by name, and those named `template` filled with a topic that matches a pattern."""

    names: tuple[str, ...]
    patterns: tuple[str, ...] = ()
    template: str = PLACEHOLDER
    excluded: tuple[str, ...] = ()
    """Names and templates that patterns never match."""

    def among(self, existing: Iterable[str]) -> list[str]:
        return sorted(name for name in existing if name in self)

    def __contains__(self, name: str) -> bool:
        return name in self.names or self._matches_pattern(name)

    def _matches_pattern(self, name: str) -> bool:
        topic = _match_template(self.template, name)
        if topic is None or topic.startswith("__") or topic == "_schemas":
            return False
        # `ok.a.dead` fits `ok.{topic}` too, but belongs to the longer `ok.{topic}.dead`.
        more_specific = [own for own in self.excluded if PLACEHOLDER not in own or len(own) > len(self.template)]
        if _fits_any(topic, self.excluded) or _fits_any(name, more_specific):
            return False
        return any(re.match(pattern, topic) for pattern in self.patterns)


def _fits_any(name: str, templates: Iterable[str]) -> bool:
    return any(
        _match_template(template, name) if PLACEHOLDER in template else template == name for template in templates
    )


def files_of(rulesets: Path | dict[str, Path]) -> list[Path]:
    return [rulesets] if isinstance(rulesets, Path) else list(dict.fromkeys(rulesets.values()))


def _checked_ruleset(ruleset: Path | dict[str, Path]) -> Path | dict[str, Path]:
    allowed = 1 if isinstance(ruleset, Path) else 0
    if any(str(path).count(TABLE) > allowed for path in files_of(ruleset)):
        raise ValueError("{table} can stand once, in a path on its own, as in `ruleset: rules/{table}.yaml`")
    return ruleset


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


Name = Annotated[str, AfterValidator(checked_name)]
Template = Annotated[str, AfterValidator(checked_template)]
Input = Annotated[str, AfterValidator(checked_input)]
Port = Annotated[int, Field(ge=0, le=65535)]


class BreakerSettings(StrictModel):
    window: int = Field(default=1000, gt=0)
    """How many of the latest records are looked at."""
    share: float = Field(default=0.5, ge=0, le=1)
    """The pipeline pauses when more than this share of the window are dead letters; 1 never pauses."""


class PipelineSettings(RecordOptions):
    name: Name
    input: Annotated[
        list[Input], Field(min_length=1), BeforeValidator(_as_list, json_schema_input_type=str | list[str])
    ]
    """A topic, a pattern that starts with ^, or a list of these."""
    output: Template
    """May hold {topic}, the input's name."""
    dead_letter: Template | None = None
    """For records that cannot be read or written; `<output>.dead` unless given."""
    quarantine: Template | None = None
    """Records whose status is FAIL go here instead of the output."""
    ruleset: Annotated[Path | dict[str, Path], AfterValidator(_checked_ruleset)]
    """A rule set's file; several, each under the name of the schema or table that it checks; or a path with {table}."""
    breaker: BreakerSettings = BreakerSettings()

    @property
    def dead_letter_topic(self) -> str:
        return self.dead_letter or f"{self.output}.dead"

    @property
    def destinations(self) -> dict[str, str]:
        """The template of each topic that is written, by the key that sets it."""
        templates = {"output": self.output, "dead_letter": self.dead_letter_topic, "quarantine": self.quarantine}
        return {key: template for key, template in templates.items() if template}

    @property
    def table_files(self) -> TableFiles | None:
        return TableFiles(self.ruleset) if isinstance(self.ruleset, Path) and TABLE in str(self.ruleset) else None

    @property
    def rulesets(self) -> Path | dict[str, Path]:
        """`ruleset`, with `{table}` filled from the files that are there now. Without the folder, it fails to load."""
        files = self.table_files
        return files.rulesets() if files and files.folder.is_dir() else self.ruleset

    @property
    def ruleset_files(self) -> list[Path]:
        return files_of(self.rulesets)

    def uses_ruleset(self, path: Path) -> bool:
        """Reads no file."""
        return path in files_of(self.ruleset) or bool(self.table_files and self.table_files.table_of(path))

    @property
    def named_inputs(self) -> tuple[str, ...]:
        return tuple(text for text in self.input if not is_pattern(text))

    @property
    def input_patterns(self) -> tuple[str, ...]:
        return tuple(filter(is_pattern, self.input))

    def written(self, template: str) -> list[str]:
        """Expands a destination's template for each named input. For a pattern input, the template stays as it is."""
        topics = [*self.named_inputs, *([PLACEHOLDER] if self.input_patterns else [])]
        return sorted({fill_template(template, topic) for topic in topics})

    def feeds(self, other: "PipelineSettings") -> bool:
        written = [name for template in self.destinations.values() for name in self.written(template)]
        return other is not self and any(name in written for name in other.named_inputs)


class HttpSettings(StrictModel):
    host: str = "127.0.0.1"
    port: Port = 9464
    """0 picks a free one, which the log names."""
    ports: dict[Literal["run", "alert", "mart", "profile", "check"], Port] = Field(default_factory=dict)
    """Other ports for services that share a host."""


class Settings(StrictModel):
    name: Name
    """The prefix of consumer groups, transactional ids and the service's own topics."""
    kafka: dict[str, Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]] = Field(
        default_factory=dict, repr=False
    )
    """librdkafka's settings."""
    registry: RegistrySettings | None = None
    guarantee: Literal["exactly_once", "at_least_once"] = "exactly_once"
    create_topics: bool = True
    http: HttpSettings | None = None
    """Where /metrics, /healthz and /readyz are served. Without it they are not."""
    state: StateSettings = StateSettings()
    """Where rules with `history` or `unique` remember earlier records."""
    plugins: list[Path] = Field(default_factory=list)
    """Python files that add functions and alert channels."""
    pipelines: list[PipelineSettings] = Field(default_factory=list)

    @property
    def is_exactly_once(self) -> bool:
        return self.guarantee == "exactly_once"

    @property
    def rulesets_topic(self) -> str:
        return f"{self.name}.rulesets"

    @property
    def findings_topic(self) -> str:
        return f"{self.name}.findings"

    @property
    def offsets_topic(self) -> str:
        return f"{self.name}.offsets"

    @property
    def state_topic(self) -> str:
        return f"{self.name}.state"

    @property
    def redriven_topic(self) -> str:
        return f"{self.name}.redriven"

    @property
    def undelivered_topic(self) -> str:
        return f"{self.name}.undelivered"

    @property
    def incidents_topic(self) -> str:
        return f"{self.name}.incidents"

    @property
    def silences_topic(self) -> str:
        return f"{self.name}.silences"

    @property
    def status_topic(self) -> str:
        return f"{self.name}.status"

    def pipeline(self, name: str) -> PipelineSettings:
        """Raises SetupError if there is none of that name."""
        named = {each.name: each for each in self.pipelines}
        if name not in named:
            hint = did_you_mean(name, named) or f"; it has {', '.join(named) or 'none'}"
            raise SetupError(f"the settings file has no pipeline {name}{hint}")
        return named[name]

    def registry_client(self) -> Registry | None:
        """Returns a new client, if the settings name a schema registry."""
        return Registry(self.registry) if self.registry else None

    def group(self, service: str, part: str) -> str:
        return f"{self.name}.{service}.{part}"

    def upstream_first(self) -> list[PipelineSettings]:
        """Raises graphlib's CycleError if pipelines feed each other in a cycle."""
        named = {each.name: each for each in self.pipelines}
        feeders = {name: [other.name for other in self.pipelines if other.feeds(each)] for name, each in named.items()}
        return [named[name] for name in TopologicalSorter(feeders).static_order()]

    def topics(self, pipeline: PipelineSettings, template: str = PLACEHOLDER) -> TopicSelector:
        """Selects a pipeline's inputs or, given one of its `destinations`, the topics that it writes there."""
        if PLACEHOLDER not in template:
            return TopicSelector((template,))
        own = [self.rulesets_topic, self.findings_topic, self.redriven_topic, self.silences_topic, self.status_topic]
        own += [self.undelivered_topic, self.incidents_topic, self.offsets_topic, self.state_topic]
        own += [name for each in self.pipelines for to in each.destinations.values() for name in each.written(to)]
        names = tuple(fill_template(template, topic) for topic in pipeline.named_inputs)
        return TopicSelector(names, pipeline.input_patterns, template, tuple(own))

    def pipelines_using(self, topic: str) -> list[PipelineSettings]:
        """Returns the pipelines that read or write the topic."""
        return [
            each
            for each in self.pipelines
            if any(topic in self.topics(each, template) for template in (PLACEHOLDER, *each.destinations.values()))
        ]

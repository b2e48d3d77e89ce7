"""Reads the settings file one section at a time, so that a service needs only its own sections' secrets."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError
from pathlib import Path

from pydantic import RootModel

from rulestream.config.yaml import Document, Model
from rulestream.config.yaml_nodes import Node
from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean
from rulestream.io.text import read_text
from rulestream.plugins import load_plugins
from rulestream.settings.kafka import kafka_setting_errors
from rulestream.settings.model import PipelineSettings, Settings

SERVICE_SECTIONS = ("alerts", "mart", "databases", "checks", "profiles", "monitors", "console")
_REFERENCE = re.compile(r"\$\$\{|\$\{(?P<body>[^{}]*)\}|\$\{")
_VARIABLE = re.compile(r"(?P<name>[A-Za-z_][A-Za-z0-9_]*)(:-(?P<default>.*))?", re.DOTALL)


class SettingsFile:
    """Every method raises SetupError, listing each error with its line."""

    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        """Where relative paths in the file start."""
        self._document = Document.read(path)
        self._sections: dict[str, Node] = self._document.root.value
        if not isinstance(self._sections, dict):
            self.report((), "a settings file is a mapping with keys such as name, kafka and pipelines")
            self.raise_if_invalid()
        known = [*Settings.model_fields, *SERVICE_SECTIONS]
        for name, node in self._sections.items():
            if name not in known:
                hint = did_you_mean(name, known) or f"; the keys here are {', '.join(known)}"
                self._document.diagnostics.append((node.key or node).diagnostic(f"unknown key {name}{hint}"))

    def has(self, section: str) -> bool:
        return section in self._sections

    def require(self, *sections: str) -> None:
        for section in sections:
            if not self.has(section) or not self._sections[section].value:
                self.report((section,), f"this command needs the section {section}")

    def section(self, name: str, model: type[Model]) -> Model:
        """Returns one of the `SERVICE_SECTIONS`, with its variables expanded."""
        return self._expanded_document([name]).validate(model, at=(name,))

    @cached_property
    def settings(self) -> Settings:
        """The shared sections, with every path in them already joined to the file's folder."""
        settings = self._expanded_document(Settings.model_fields).validate(Settings)
        for at, message in _cross_checks(settings):
            self.report(at, message)
        self.raise_if_invalid()
        return _resolve_paths(settings, self.folder)

    def load_plugins(self) -> None:
        """Runs the files under `plugins`. Call it before reading rules, checks or alerts; other work needs none."""
        if not self.has("plugins"):
            return
        files = self._expanded_document(["plugins"]).validate(RootModel[list[Path]], at=("plugins",)).root
        for number, file in enumerate(files):
            try:
                load_plugins([self.folder / file])
            except SetupError as error:
                self.report(("plugins", number), str(error))
        self.raise_if_invalid()

    def report(self, at: tuple[str | int, ...], message: str) -> None:
        """Records an error that no model can see, at a place such as `("alerts", "routes", 0, "to")`."""
        self._document.report(at, message)

    def raise_if_invalid(self) -> None:
        self._document.raise_if_invalid()

    def _expanded_document(self, names: Collection[str]) -> Document:
        sections = {name: self._expanded(node) for name, node in self._sections.items() if name in names}
        return Document(replace(self._document.root, value=sections), self._document.diagnostics)

    def _expanded(self, node: Node) -> Node:
        if isinstance(node.value, dict):
            return replace(node, value={key: self._expanded(member) for key, member in node.value.items()})
        if isinstance(node.value, list):
            return replace(node, value=[self._expanded(member) for member in node.value])
        try:
            return replace(node, value=expand(node.value, self.folder)) if isinstance(node.value, str) else node
        except ValueError as error:
            self._document.diagnostics.append(node.diagnostic(str(error)))
            return node


def _cross_checks(settings: Settings) -> Iterator[tuple[tuple[str | int, ...], str]]:
    for key, message in kafka_setting_errors(settings.kafka):
        yield ("kafka", key), message
    if settings.kafka and not (settings.kafka.get("bootstrap.servers") or settings.kafka.get("metadata.broker.list")):
        yield ("kafka",), "name the brokers in bootstrap.servers"
    for number, pipeline in enumerate(settings.pipelines):
        if any(pipeline.name == earlier.name for earlier in settings.pipelines[:number]):
            yield ("pipelines", number, "name"), f"another pipeline is named {pipeline.name}"
        if pipeline.is_binary and not settings.registry:
            problem = f"{pipeline.format.title()} needs a schema registry; add registry: {{url: ...}}"
            yield ("pipelines", number, "format"), problem
        for key, message in _topic_clashes(pipeline):
            yield ("pipelines", number, key), message
    try:
        settings.upstream_first()
    except CycleError as cycle:
        yield ("pipelines",), f"records would go round without end: {' -> '.join(cycle.args[1])}"


def _topic_clashes(pipeline: PipelineSettings) -> Iterator[tuple[str, str]]:
    taken = dict.fromkeys([*pipeline.named_inputs, "{topic}"], "input")
    for key, template in pipeline.destinations.items():
        for topic in pipeline.written(template):
            if topic in taken:
                yield key, f"{topic} is this pipeline's {taken[topic]} too; give {key} a topic of its own"
                return
            taken[topic] = key


def _resolve_paths(settings: Settings, folder: Path) -> Settings:
    def resolve(ruleset: Path | dict[str, Path]) -> Path | dict[str, Path]:
        return folder / ruleset if isinstance(ruleset, Path) else {key: folder / path for key, path in ruleset.items()}

    pipelines = [each.model_copy(update={"ruleset": resolve(each.ruleset)}) for each in settings.pipelines]
    kafka = {
        key: str(folder / value) if key.endswith((".location", ".keytab")) and value not in ("", "probe") else value
        for key, value in settings.kafka.items()
    }
    registry = settings.registry and settings.registry.model_copy(
        update={key: folder / value for key, value in settings.registry if isinstance(value, Path)}
    )
    state = settings.state.resolved(folder, settings.name)
    plugins = [folder / file for file in settings.plugins]
    return settings.model_copy(
        update={"pipelines": pipelines, "kafka": kafka, "registry": registry, "state": state, "plugins": plugins}
    )


def expand(text: str, folder: Path) -> str:
    """Expands `${NAME}`, `${NAME:-default}` and `${file:path}`, but not again within what they expand to.

    Raises ValueError, whose text holds no secret.
    """
    return _REFERENCE.sub(lambda reference: _resolve_reference(reference, folder), text)


def _resolve_reference(reference: re.Match[str], folder: Path) -> str:
    if reference[0] == "$${":
        return "${"
    body = reference["body"] or ""
    if body.startswith("file:") and not body.startswith("file:-"):
        try:
            return read_text(folder / body.removeprefix("file:")).rstrip("\n")
        except SetupError as error:
            raise ValueError(str(error)) from None
    if not (variable := _VARIABLE.fullmatch(body)):
        raise ValueError("write ${NAME}, ${NAME:-default} or ${file:path}; $${ stands for a plain ${")
    name, default = variable["name"], variable["default"]
    if default is not None:
        return os.environ.get(name) or default
    if name not in os.environ:
        raise ValueError(f"the environment variable {name} is not set; set it, or write ${{{name}:-default}}")
    return os.environ[name]

"""A rule set's file, and what each role may make of it."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rulestream.config.diagnostics import Fault, Source
from rulestream.config.yaml import Document
from rulestream.console.accounts.users import User
from rulestream.console.console import Console
from rulestream.console.editing.reach import within_reach_of
from rulestream.errors import SetupError
from rulestream.expr.paths import Path as FieldPath
from rulestream.expr.paths import spell_field
from rulestream.rules.lint import lint
from rulestream.rules.loader import build_ruleset, load_ruleset
from rulestream.rules.program import Program
from rulestream.rules.ruleset import RuleSet
from rulestream.settings.model import PipelineSettings, Settings


@dataclass(frozen=True)
class RulesetFile:
    name: str
    path: Path
    settings: Settings
    kind = "rules"

    @property
    def pipelines(self) -> list[PipelineSettings]:
        return [each for each in self.settings.pipelines if self.path in each.ruleset_files]

    def vet(self, text: str, author: User) -> list[Fault]:
        ruleset = self.draft(text, author)
        Program(ruleset)
        return [
            replace(each.fault, message=f"{each.rule}: {each.fault.message} [{each.check}]") for each in lint(ruleset)
        ]

    def draft(self, text: str, author: User) -> RuleSet:
        """Raises SetupError."""
        document = Document.parse(Source(self.path, text))
        saved = {path for pipeline in self.settings.pipelines for path in pipeline.ruleset_files}
        with within_reach_of(author, (partial(load_ruleset, path) for path in saved)):
            ruleset = build_ruleset(document)
        if not author.is_administrator:
            for path in self._sensitive_as_saved() - ruleset.declared_sensitive:
                document.fault(("sensitive",), f"only an administrator may take {spell_field(path)} out of sensitive")
            document.refuse_if_faulty()
        return ruleset

    def _sensitive_as_saved(self) -> frozenset[FieldPath]:
        try:
            return load_ruleset(self.path).declared_sensitive
        except SetupError:
            raise SetupError(
                f"{self.name} does not load as it is saved; an administrator has to mend it first"
            ) from None


def ruleset_files(console: Console) -> dict[str, RulesetFile]:
    """Those that pipelines use, by name. No other file can be opened."""
    if not (settings := console.stream):
        return {}
    paths = [path for pipeline in settings.pipelines for path in pipeline.ruleset_files]
    # A browser would resolve `..` in an address.
    names = {Path(os.path.relpath(path, console.folder)).as_posix().replace("../", "~/"): path for path in paths}
    return {name: RulesetFile(name, path, settings) for name, path in names.items()}

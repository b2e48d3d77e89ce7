"""One rule set over any number of files."""

from collections.abc import Callable
from datetime import datetime

from rulestream.engine.options import Options
from rulestream.engine.processor import Processor
from rulestream.io.items import Unreadable
from rulestream.io.source import Source
from rulestream.io.writers import Writer
from rulestream.rules.ruleset import RuleSet
from rulestream.tools.validation.absent import AbsentFields
from rulestream.tools.validation.processing import processed
from rulestream.tools.validation.rejects import Rejects
from rulestream.tools.validation.summary import Summary


class Validation:
    def __init__(self, ruleset: RuleSet, options: Options, now: datetime | None = None) -> None:
        self.summary = Summary()
        self.absent = AbsentFields(ruleset.inputs)
        self._processor = Processor(ruleset, options, now=now, watch=self.absent.look_at)

    def run(self, source: Source, writer: Writer, rejects: Rejects, advance: Callable[[int], None]) -> None:
        """`advance` is told how many more bytes of the file are done."""

        def before_reading(size: int) -> None:
            writer.flush()
            advance(size)

        write, count, name = writer.write, self.summary.count, source.name
        for line, result in processed(source.items(before_reading), self._processor):
            if isinstance(result, Unreadable):
                self.summary.unreadable += result.count
                rejects.add(source, line, result)
                continue
            document, outcome, _ = result
            count(outcome, name, line)
            if document is not None:
                write(document, source.format == "csv")

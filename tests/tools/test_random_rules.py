import re
from random import Random

import pytest

from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.messages import FileRecord
from rulestream.codecs.types import RecordShape
from rulestream.engine.engine import Processed
from rulestream.engine.executor import Trace, skip_labels
from rulestream.expr.values import copy_of
from rulestream.rules.lint import LintContext, lint
from rulestream.rules.program import Program
from rulestream.tools.explain import explain
from rulestream.tools.lint import ObservedShape
from tests.engine.support import record
from tests.rules import random_rules
from tests.rules.test_evaluators_agree import loadable_ruleset

ITEM = record({"n": "int", "s": ["null", "string"]}, "Item")
SHAPE = RecordShape(AvroSchema(record({"s": "string", "n": "double", "items": {"type": "array", "items": ITEM}})).root)


@pytest.mark.parametrize("seed", range(2))
def test_explain_gives_the_compiled_verdicts_and_what_lint_calls_dead_never_happens(seed):
    random, dead = Random(seed), 0
    for _ in range(15):
        text, ruleset = loadable_ruleset(random)
        program, records = Program(ruleset), [random_rules.record_and_context(random) for _ in range(8)]
        sample = ObservedShape()
        for row, _ in records:
            sample.add(row)
        lint(ruleset, LintContext(SHAPE, has_changes=True))
        findings = lint(ruleset, LintContext(sample, "sample"))
        rows = {
            (f.rule, int(n[1]))
            for f in findings
            if (n := re.match(r"row (\d+) (is never|matches)", f.diagnostic.message))
        }
        idle = {f.rule for f in findings if re.search("the rule never (runs|passes)", f.diagnostic.message)}
        idle -= {rule.name for rule in ruleset.rules if rule.severity == "PASS"}
        dead += len(rows) + len(idle)
        for row, context in records:
            entries = program.run(copy_of(row), context)[0].entries
            processed = Processed(FileRecord(row), skip_labels(ruleset, None), trace=Trace(program, context, row))
            steps = [step for step in explain(processed).steps if step.status]
            assert [(s.rule, s.path, s.status) for s in steps] == [(e.rule, e.path, e.status) for e in entries], text
            assert not [e for e in entries if (e.rule, e.row) in rows or (e.rule in idle and e.status == "PASS")], text
    assert dead > 2

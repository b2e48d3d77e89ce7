from random import Random

import pytest
import re2

from rulestream.expr.patterns import Pattern
from rulestream.expr.values import EvaluationError

PIECES = [*"aab1. é-|()^$*+?", "(?:", ")?", "{2}", "{1,2}", "{,2}", "{1,}", r"\d", r"\s", r"\w", r"\W", r"\.", r"\b"]
PIECES += ["[a-c]", "[^a]", r"[\d\s]", r"[\w-]", r"[\d-a]", "[a-]", "[--a]", "[[:alpha:]]", "[]a]", "[^]a]", "(?i)"]


def test_pythons_engine_is_used_only_where_it_agrees_with_re2():
    random, by_python = Random(0), 0
    for _ in range(3000):
        source = "".join(random.choices(PIECES, k=random.randint(1, 5)))
        try:
            pattern = Pattern(source)
        except EvaluationError:
            continue
        linear = Pattern(source)
        linear.longest_fast_match = linear._longest_to_search = -1
        by_python += pattern._translated is not None
        for _ in range(12):
            text = "".join(random.choices("aab1 .-é٣\n\v", k=random.randint(0, 4)))
            assert pattern.matches(text) == bool(re2.fullmatch(source, text)), (source, text)
            if pattern._translated:
                assert pattern.replace(text, ("<", 0, ">")) == linear.replace(text, ("<", 0, ">")), (source, text)
    assert by_python > 500


@pytest.mark.parametrize("source", ["(a+)+", "a*a*a*a*a*a*a*a*b", "a?" * 40 + "a" * 40 + "b", "(a|a)" * 40 + "b"])
def test_no_pattern_backtracks_without_end(source):
    for length in (40, 100_000):
        assert not Pattern(source).matches("a" * length + "!")

import re

import pytest

from rulestream.config.durations import parse_duration
from rulestream.errors import describe_unexpected


def test_an_unexpected_exception_is_described_by_type_and_place_without_its_text():
    class Unprintable:
        def __str__(self):
            raise KeyError("4111 1111 1111 1111")

    with pytest.raises(KeyError) as caught:
        parse_duration(Unprintable())

    described = describe_unexpected(caught.value)
    assert re.fullmatch(r"unexpected KeyError at config/durations\.py:\d+; please report this", described)
    assert describe_unexpected(KeyError("secret")) == "unexpected KeyError; please report this"

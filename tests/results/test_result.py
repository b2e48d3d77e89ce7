import json

import pytest

from rulestream.errors import BadRecordError
from rulestream.results.result import Result

ENTRY = {"rule": "a", "path": "$.n", "status": "WARN", "was": "1", "counted": False}
RESULT = {"status": "PASS", "ruleset": "r", "version": "v", "results": [ENTRY]}


@pytest.mark.parametrize(
    "entries",
    [[ENTRY], json.dumps([ENTRY]), [ENTRY | {"message": None, "row": None}], [ENTRY | {"added_later": 1}]],
    ids=["nested", "flat", "avro", "later release"],
)
def test_every_layout_is_read_as_the_same_result(entries):
    result = Result.from_fields(RESULT | {"results": entries})
    assert result == Result.from_json(json.dumps(RESULT).encode())
    assert json.dumps(result.as_dict()) == json.dumps(RESULT)


@pytest.mark.parametrize("entries", [None, 3, "secret", [3], [ENTRY | {"status": "secret"}], [{"rule": "a"}]])
def test_a_malformed_result_is_a_bad_record_and_is_not_quoted(entries):
    with pytest.raises(BadRecordError) as raised:
        Result.from_fields(RESULT | {"results": entries})
    assert "secret" not in str(raised.value)

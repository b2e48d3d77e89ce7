from datetime import UTC, datetime

from rulestream.mart.findings import find_finding, recent_findings, store_finding
from tests.mart.support import finding


def test_findings_are_listed_newest_first_and_paged(mart):
    made = [finding(number, time=datetime(2024, 5, 1 + number // 2, tzinfo=UTC)) for number in range(5)]
    with mart.writing() as connection:
        assert [store_finding(connection, each) for each in [*made, made[0]]] == [True] * 5 + [False]
        assert recent_findings(connection, limit=2) == [made[4], made[3]]
        assert recent_findings(connection, after="3", kind="check") == made[2::-1]
        assert recent_findings(connection, kind="profile") == []
        assert (find_finding(connection, "1"), find_finding(connection, "x")) == (made[1], None)

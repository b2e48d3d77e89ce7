from datetime import UTC, datetime

import pytest

from rulestream.findings.finding import Finding
from rulestream.mart.database import Mart
from rulestream.results.result import Status


@pytest.fixture(params=["sqlite", "postgresql"])
def mart_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'quality.db'}"
    return request.getfixturevalue("postgres").create_database().url


@pytest.fixture
def mart(mart_url):
    with Mart(mart_url) as mart:
        yield mart


def finding(number=1, **fields):
    usual = {"kind": "check", "name": "nulls", "version": "v1", "status": Status.FAIL, "time": datetime.now(UTC)}
    return Finding(id=str(number), **usual | {"message": f"finding {number}", "details": {"value": 0.5}} | fields)

import pytest

from rulestream.mart.database import Mart


@pytest.fixture(params=["sqlite", "postgresql"])
def mart_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'quality.db'}"
    return request.getfixturevalue("postgres").create_database().url


@pytest.fixture
def mart(mart_url):
    with Mart(mart_url) as mart:
        yield mart

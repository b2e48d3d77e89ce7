import pytest

from rulestream.mart.database import Mart
from tests.mart.feed import Feed
from tests.mart.support import mart, mart_url  # noqa: F401


@pytest.fixture
def feed(mart, tmp_path):  # noqa: F811
    return Feed(mart, tmp_path)


@pytest.fixture
def sqlite(tmp_path):
    """For what does not depend on the database."""
    with Mart("sqlite:///quality.db", tmp_path) as opened:
        yield opened

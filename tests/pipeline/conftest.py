import pytest

from tests.support.shop import Shop


@pytest.fixture
def shop(kafka, tmp_path):
    return Shop(kafka, tmp_path)

from tests.mart.conftest import mart, mart_url, sqlite  # noqa: F401

from tests.mart.support import mart, mart_url  # noqa: F401

from tests.support.mariadb import mariadb  # noqa: F401

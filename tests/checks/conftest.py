import shutil

import pytest

from rulestream.mart.database import Mart
from tests.checks.support import Site
from tests.support.warehouse import KINDS, Warehouse


@pytest.fixture(scope="session")
def empty_mart(tmp_path_factory):
    """Copying a mart is quicker than migrating one."""
    path = tmp_path_factory.mktemp("mart") / "quality.db"
    with Mart(f"sqlite:///{path}") as mart:
        mart.migrate()
    return path


@pytest.fixture
def new_site(request, tmp_path, empty_mart):
    def new(kind="sqlite", name="site"):
        (folder := tmp_path / name).mkdir()
        if kind == "postgresql":
            mart_url = request.getfixturevalue("postgres").create_database().url
        else:
            mart_url = f"sqlite:///{shutil.copy(empty_mart, folder)}"
        site = Site(folder, Warehouse(kind, folder, request), mart_url)
        sites.append(site)
        return site

    sites = []
    yield new
    for site in sites:
        site.mart.close()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(params=[*KINDS, "mariadb"])
def every_site(request, new_site):
    return new_site(request.param)

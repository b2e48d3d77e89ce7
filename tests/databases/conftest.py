import pytest

from rulestream.databases.database import Databases
from rulestream.settings.file import SettingsFile
from tests.support.command import write_yaml
from tests.support.warehouse import KINDS, Warehouse


@pytest.fixture(params=[*KINDS, "mariadb"])
def warehouse(request, tmp_path):
    return Warehouse(request.param, tmp_path, request)


@pytest.fixture
def databases(tmp_path):
    def named_in(section):
        write_yaml(tmp_path / "settings.yaml", {"databases": section})
        return Databases.of(SettingsFile(tmp_path / "settings.yaml"))

    return named_in


@pytest.fixture
def database(warehouse, databases):
    return databases({"shop": warehouse.url}).named("shop")

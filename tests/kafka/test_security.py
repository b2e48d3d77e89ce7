import pytest

from tests.support.broker import Broker
from tests.support.cluster import Cluster
from tests.support.shop import Shop, orders

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def secured(java, tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("secured"))
    login = broker.add_sasl_ssl("alice", "right-password")
    with broker:
        yield Cluster(broker.bootstrap), login


@pytest.fixture
def shop(secured, tmp_path):
    shop = Shop(secured[0], tmp_path)
    shop.settings["kafka"] = secured[1] | {"sasl.password": "${file:password}"}
    (tmp_path / "password").write_text("right-password\n")
    shop.publish(orders(10))
    return shop


def test_it_works_over_sasl_ssl_with_a_password_from_a_file(shop):
    assert "right-password" not in shop.run()
    assert len(shop.outputs()) == 10


def test_a_wrong_password_is_rejected_with_a_message_that_names_the_setting(shop):
    (shop.folder / "password").write_text("wrong-password")
    log = shop.run(status=2)
    assert "refused the login of alice; check sasl.username, sasl.password" in log
    assert "wrong-password" not in log


def test_a_certificate_that_is_not_trusted_is_rejected(shop):
    del shop.settings["kafka"]["ssl.ca.location"]
    assert "check ssl.ca.location" in shop.run(status=2)

import uuid

import pytest

from rulestream.codecs.registry import Registry, RegistrySettings, StoredSchema
from rulestream.errors import BadRecordError, OutageError, SetupError
from tests.engine.support import client_of
from tests.support.registry import RefusalError
from tests.support.waiting import free_port


@pytest.mark.parametrize("schema_id", [7, 0, -1, uuid.UUID(int=1)])
def test_an_unknown_id_is_the_records_fault(registry, schema_id):
    with pytest.raises(BadRecordError, match="is not in the schema registry"):
        client_of(registry).schema(schema_id)


def test_a_404_from_a_wrong_address_is_not(registry):
    with pytest.raises(OutageError, match=r"check registry\.url"):
        Registry(RegistrySettings(url=f"{registry.url}/wrong")).schema(1)


def test_an_address_that_does_not_answer_is_named_without_its_password():
    port = free_port()
    with pytest.raises(OutageError, match=f"http://127.0.0.1:{port}") as raised:
        Registry(RegistrySettings(url=f"http://me:hunter2@127.0.0.1:{port}")).schema(1)
    assert "hunter2" not in str(raised.value)


def test_a_wrong_password_names_the_setting(registry):
    registry.login = "me:right"
    registry.register("in-value", '"string"')
    with pytest.raises(OutageError, match=r"HTTP 401.*registry\.password"):
        client_of(registry, username="me", password="wrong").schema(1)
    assert client_of(registry, username="me", password="right").schema(1).text == '"string"'


def test_a_token_is_sent_as_a_bearer(registry, monkeypatch):
    sent = []
    handler = registry._server.RequestHandlerClass
    monkeypatch.setattr(handler, "_check_login", lambda request, _: sent.append(request.headers["Authorization"]))
    client_of(registry, token="abc").register("out-value", StoredSchema('"string"'))
    assert sent == ["Bearer abc"]


def test_a_user_who_may_not_register_uses_a_schema_that_is_there(registry, monkeypatch):
    def forbidden(*_):
        raise RefusalError(40301, "Forbidden")

    registry.register("out-value", '"string"')
    monkeypatch.setattr(registry, "register", forbidden)
    assert client_of(registry).register("out-value", StoredSchema('"string"')) == 1
    with pytest.raises(OutageError, match="HTTP 403"):
        client_of(registry).register("out-value", StoredSchema('"int"'))


def test_an_id_that_is_hidden_from_the_user_is_not_the_records_fault(registry):
    registry.login, registry.may_read = "me:right", "other-.*"
    registry.register("in-value", '"string"')
    client = client_of(registry, username="me", password="right")
    with pytest.raises(OutageError, match="that user's rights"):
        client.schema(1)
    assert not client.is_readable()
    registry.may_read = "in-.*"
    assert client.schema(1).text == '"string"'
    with pytest.raises(BadRecordError):
        client.schema(2)


def test_a_read_only_user_who_gets_a_404_uses_a_schema_that_is_there(registry):
    registry.register("out-value", '"string"')
    registry.may_write = ""
    assert client_of(registry).register("out-value", StoredSchema('"string"')) == 1
    with pytest.raises(OutageError, match="that user's rights"):
        client_of(registry).register("out-value", StoredSchema('"int"'))


@pytest.mark.parametrize(
    ("settings", "complaint"), [({"ca_file": "missing.pem"}, "ca_file"), ({"password": "x"}, "needs a username")]
)
def test_wrong_settings_are_named(registry, settings, complaint):
    with pytest.raises(SetupError, match=complaint):
        client_of(registry, **settings)

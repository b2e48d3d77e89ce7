import ssl
from types import SimpleNamespace

import pytest
import trustme

from tests.support.receiver import Receiver
from tests.support.smtp import MailServer


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def mail_server():
    with MailServer() as running:
        yield running


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A server's `context` for 127.0.0.1, and the `ca_file` that vouches for it."""
    authority, ca_file = trustme.CA(), tmp_path_factory.mktemp("tls") / "ca.pem"
    authority.cert_pem.write_to_path(ca_file)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return SimpleNamespace(context=context, ca_file=str(ca_file))

"""A real SMTP server on loopback, which keeps what it is sent."""

import email
import email.policy
from collections import defaultdict, deque
from dataclasses import dataclass

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.waiting import free_port


@dataclass
class Mail:
    recipients: list
    message: email.message.EmailMessage
    is_encrypted: bool

    @property
    def subject(self):
        return self.message["subject"]

    @property
    def text(self):
        return self.message.get_body(["plain"]).get_content()

    @property
    def html(self):
        return self.message.get_body(["html"]).get_content()


class MailServer:
    """`starttls` and `tls` are server contexts. `script[address]` and `script["DATA"]` hold refusals to give."""

    def __init__(self, *, starttls=None, tls=None, login=None):
        port = free_port()
        self.url = f"{'smtps' if tls else 'smtp'}://127.0.0.1:{port}"
        self.mails = []
        self.logins = []
        self.script = defaultdict(deque)
        self._login = login
        options = {"tls_context": starttls, "ssl_context": tls, "server_hostname": "localhost", "ready_timeout": 60}
        if login:
            options |= {"authenticator": self._authenticate, "auth_require_tls": bool(starttls)}
        self._controller = Controller(self, "127.0.0.1", port, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if self._login and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if self.script[address]:
            return self.script[address].popleft()
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.script["DATA"]:
            return self.script["DATA"].popleft()
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails.append(Mail(envelope.rcpt_tos, message, bool(server.transport.get_extra_info("ssl_object"))))
        return "250 OK"

    def _authenticate(self, server, session, envelope, mechanism, given):
        self.logins.append((given.login.decode(), given.password.decode()))
        return AuthResult(success=self.logins[-1] == self._login, handled=False)

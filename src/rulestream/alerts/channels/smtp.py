"""Email, over a connection for each message."""

import smtplib
import socket
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.utils import parseaddr
from functools import cached_property
from urllib.parse import urlsplit

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.base import RefusedError
from rulestream.alerts.channels.mail import mail_of
from rulestream.alerts.channels.outline import one_line
from rulestream.alerts.channels.settings import EmailSettings
from rulestream.errors import OutageError
from rulestream.stream.role import PausedError

_LOGIN_NEEDED = (530, 534, 535, 538)


@dataclass
class _Progress:
    """Of one message, so that a retry for one mailbox sends no second copy to the others."""

    waiting: list[str]
    refusals: list[str] = field(default_factory=list)


class Email:
    def __init__(self, settings: EmailSettings) -> None:
        url = urlsplit(settings.smtp)
        self._settings = settings
        self._is_tls = url.scheme == "smtps"
        self._host, self._port = url.hostname or "", url.port or (465 if self._is_tls else 25)
        self._place = f"{self._host}:{self._port}"
        self._unfinished: dict[str, _Progress] = {}

    def send(self, alert: Alert) -> None:
        progress = self._unfinished.pop(alert.id, None) or _Progress([parseaddr(to)[1] for to in self._settings.to])
        mail = mail_of(alert, self._settings.sender, self._settings.to).as_bytes()
        try:
            self._deliver(mail, progress)
        except OutageError:
            if len(progress.waiting) < len(self._settings.to):
                self._unfinished[alert.id] = progress
            raise
        if progress.refusals:
            raise RefusedError("; ".join(progress.refusals))

    def close(self) -> None:
        pass

    def _deliver(self, mail: bytes, progress: _Progress) -> None:
        try:
            with closing(self._connect()) as server:
                self._secure(server)
                self._log_in(server)
                try:
                    self._hand_over(server, mail, progress)
                finally:
                    with suppress(OSError):
                        server.quit()
        except ssl.SSLCertVerificationError as error:
            mend = f"{error.verify_message}; check ca_file"
            raise PausedError(f"{self._place} has a certificate that is not trusted: {mend}") from None
        except smtplib.SMTPResponseException as error:
            # Nothing up to here depends on the message, so a lasting refusal is the setting's fault.
            said = self._said(error.smtp_code, error.smtp_error)
            mend = "check the channel's smtp, username, password and from"
            raise (PausedError(f"{said}; {mend}") if error.smtp_code >= 500 else OutageError(said)) from None
        except OSError as error:
            raise OutageError(f"cannot send through {self._place}: {error.strerror or error}") from None

    def _connect(self) -> smtplib.SMTP:
        # Left to itself, smtplib asks DNS for our name, with no time-out.
        name, timeout = socket.gethostname(), self._settings.timeout
        if self._is_tls:
            return smtplib.SMTP_SSL(self._host, self._port, name, timeout=timeout, context=self._tls)
        return smtplib.SMTP(self._host, self._port, name, timeout)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self._settings.ca_file)

    def _secure(self, server: smtplib.SMTP) -> None:
        server.ehlo_or_helo_if_needed()
        if self._is_tls or self._settings.starttls is False:
            return
        if server.has_extn("starttls"):
            server.starttls(context=self._tls)
            server.ehlo()
        elif self._settings.starttls or self._settings.username:
            raise PausedError(f"{self._place} offers no STARTTLS; use smtps://, or starttls: false to send in clear")

    def _log_in(self, server: smtplib.SMTP) -> None:
        if self._settings.username and self._settings.password is not None:
            if not {"PLAIN", "LOGIN", "CRAM-MD5"} & {*server.esmtp_features.get("auth", "").upper().split()}:
                raise PausedError(f"{self._place} offers no login by password here; check smtp, or remove username")
            server.login(self._settings.username, self._settings.password.get_secret_value())

    def _hand_over(self, server: smtplib.SMTP, mail: bytes, progress: _Progress) -> None:
        code, words = server.mail(parseaddr(self._settings.sender)[1])
        if code != 250:
            raise smtplib.SMTPResponseException(code, words)
        answers = {address: server.rcpt(address) for address in progress.waiting}
        if accepted := [address for address, (code, _) in answers.items() if code in (250, 251)]:
            try:
                answer = server.data(mail)
            except smtplib.SMTPDataError as error:
                answer = error.smtp_code, str(error.smtp_error).encode()
            answers |= dict.fromkeys(accepted, answer)
        for address, (code, words) in answers.items():
            if code == 250 or (code >= 500 and code not in _LOGIN_NEEDED):
                progress.waiting = [other for other in progress.waiting if other != address]
                progress.refusals += [f"{self._said(code, words)} (for {address})"] * (code != 250)
        if progress.waiting:
            raise smtplib.SMTPResponseException(*answers[progress.waiting[0]])

    def _said(self, code: int, words: bytes | str) -> str:
        text = words.decode(errors="replace") if isinstance(words, bytes) else words
        return f"{self._place} answered {code} {one_line(text, 200)}"

"""The email channel: plain text and HTML, sent over one SMTP connection per message."""

import re
import smtplib
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, parseaddr
from functools import cached_property
from html import escape
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.base import AlertRejectedError, ChannelSettings, OneOrMore, is_url
from rulestream.alerts.channels.outline import ExampleOutline, Outline, one_line
from rulestream.errors import OutageError
from rulestream.results.result import Status
from rulestream.runtime.service import PausedError

_LOGIN_NEEDED = (530, 534, 535, 538)
# Some servers check the sender, its rights and its quota only when they have the whole mail.
_ABOUT_THE_SENDER = re.compile(
    rb"\b5\.(1\.[78]|2\.252|4\.5|7\.(8|2[3-7]|57|60))\b|send ?as|relay(ing)? (access )?(denied|not)|not verified"
    rb"|verified sender|sender (address )?(rejected|denied)|sending (quota|limit)",
    re.IGNORECASE,
)

_ADDRESS = re.compile(r"[A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]+@[A-Za-z0-9.-]+")

# Mail clients need tables for layout, and inline styles.
_COLOURS = {Status.FAIL: "#b42318", Status.WARN: "#b54708", Status.PASS: "#067647", Status.SKIP: "#475467"}
_CODE_FACTS = ("Path", "Value", "Changed to", "Details", "Key", "Source")
_FONT = "font-family:-apple-system,'Segoe UI',Helvetica,Arial,sans-serif;font-size:14px;line-height:1.45"
_CODE = "font-family:Menlo,Consolas,monospace;font-size:13px;white-space:pre-wrap;word-break:break-all"
_WRAP = "overflow-wrap:anywhere;word-break:break-word"

_PAGE = f"""\
<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{{title}}</title></head>
<body style="margin:0;padding:16px;background:#f2f4f7">
<table role="presentation" align="center" cellpadding="0" cellspacing="0" style="width:100%;max-width:640px;{_FONT}">
<tr><td style="padding:20px 24px;background:#ffffff;color:#101828;border-top:4px solid {{colour}};{_WRAP}">
<h1 style="margin:0 0 12px;font-size:19px;color:{{colour}}">{{title}}</h1>
{{content}}
</td></tr>
<tr><td style="padding:12px 24px;font-size:12px;color:#475467">{{footer}}</td></tr>
</table>
</body>
</html>
"""

_Reply = tuple[int, bytes]


def _smtp_url(text: str) -> str:
    if not is_url(text, "smtp", "smtps") or urlsplit(text).path.strip("/") or urlsplit(text).query:
        raise ValueError("write smtp://HOST:PORT, or smtps://HOST:PORT for TLS from the start")
    if "@" in text:
        raise ValueError("give the login in the keys username and password")
    return text


def _mailbox(text: str) -> str:
    if not text.isprintable() or text.count("@") > 1 or not _ADDRESS.fullmatch(parseaddr(text)[1]):
        raise ValueError("write one address, as a@example.com or Name <a@example.com>; several go in a list")
    return text


Mailbox = Annotated[str, AfterValidator(_mailbox)]


class EmailSettings(ChannelSettings):
    type: Literal["email"]
    smtp: Annotated[str, AfterValidator(_smtp_url)]
    sender: Mailbox = Field(alias="from")
    to: OneOrMore[Mailbox]
    username: str | None = None
    password: SecretStr | None = None
    starttls: bool | None = None
    """Unless set, it is used if the server offers it, and is required for a login."""

    @model_validator(mode="after")
    def _is_consistent(self) -> "EmailSettings":
        if (self.username is None) != (self.password is None):
            raise ValueError("a login needs both username and password")
        if self.password and not f"{self.username}{self.password.get_secret_value()}".isascii():
            raise ValueError("the mail library can log in only with a username and a password in ASCII")
        if self.starttls is not None and self.smtp.startswith("smtps"):
            raise ValueError("smtps:// is encrypted from the start; remove starttls, or write smtp://")
        return self

    def open(self) -> "EmailChannel":
        return EmailChannel(self)


@dataclass
class _Progress:
    """Tracks one message, so that a retry for one mailbox sends no second copy to the others."""

    waiting: list[str]
    rejections: list[str] = field(default_factory=list)


class EmailChannel:
    def __init__(self, settings: EmailSettings) -> None:
        url = urlsplit(settings.smtp)
        self._settings = settings
        self._is_tls = url.scheme == "smtps"
        self._host, self._port = url.hostname or "", url.port or (465 if self._is_tls else 25)
        self._endpoint = f"{self._host}:{self._port}"
        self._recipients = list(dict.fromkeys(parseaddr(to)[1] for to in settings.to))
        self._unfinished: dict[str, _Progress] = {}

    def send(self, alert: Alert) -> None:
        progress = self._unfinished.pop(alert.id, None) or _Progress(self._recipients)
        mail = _build_mail(alert, self._settings.sender, self._settings.to).as_bytes()
        try:
            with self._session() as server:
                self._transmit(server, mail, progress)
        except OutageError:
            if len(progress.waiting) < len(self._recipients):
                self._unfinished[alert.id] = progress
            raise
        if progress.rejections:
            raise AlertRejectedError("; ".join(progress.rejections))

    def check(self) -> None:
        """Goes as far as naming the sender and the recipients."""
        with self._session() as server:
            for address, response in self._address(server, self._recipients).items():
                if not _is_accepted(response):
                    raise self._recipient_error(address, response)

    def close(self) -> None:
        pass

    @contextmanager
    def _session(self) -> Iterator[smtplib.SMTP]:
        try:
            with closing(self._connect()) as server:
                self._secure(server)
                self._log_in(server)
                try:
                    yield server
                finally:
                    with suppress(OSError):
                        server.quit()
        except ssl.SSLCertVerificationError as error:
            hint = f"{error.verify_message}; check ca_file"
            raise PausedError(f"{self._endpoint} has a certificate that is not trusted: {hint}") from None
        except smtplib.SMTPResponseException as error:
            # None of these depends on the message, so a permanent one means that a setting is wrong.
            summary = self._describe(error.smtp_code, error.smtp_error)
            hint = "check the channel's smtp, username, password and from"
            raise (PausedError(f"{summary}; {hint}") if error.smtp_code >= 500 else OutageError(summary)) from None
        except OSError as error:
            raise OutageError(f"cannot send through {self._endpoint}: {error.strerror or error}") from None

    def _connect(self) -> smtplib.SMTP:
        # Left to itself, smtplib asks DNS for our name, with no timeout.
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
            raise PausedError(f"{self._endpoint} offers no STARTTLS; use smtps://, or starttls: false to send in clear")

    def _log_in(self, server: smtplib.SMTP) -> None:
        if self._settings.username and self._settings.password is not None:
            if not {"PLAIN", "LOGIN", "CRAM-MD5"} & {*server.esmtp_features.get("auth", "").upper().split()}:
                raise PausedError(f"{self._endpoint} offers no login by password here; check smtp, or remove username")
            server.login(self._settings.username, self._settings.password.get_secret_value())

    def _address(self, server: smtplib.SMTP, recipients: list[str]) -> dict[str, _Reply]:
        code, reply = server.mail(parseaddr(self._settings.sender)[1])
        if code != 250:
            raise smtplib.SMTPResponseException(code, reply)
        return {address: server.rcpt(address) for address in recipients}

    def _transmit(self, server: smtplib.SMTP, mail: bytes, progress: _Progress) -> None:
        responses = self._address(server, progress.waiting)
        if accepted := [address for address, response in responses.items() if _is_accepted(response)]:
            code, reply = server.data(mail)
            if code != 250 and (not _is_permanent(code) or _ABOUT_THE_SENDER.search(reply)):
                raise smtplib.SMTPResponseException(code, reply)
            responses |= dict.fromkeys(accepted, (code, reply))
        elif progress.waiting == self._recipients:
            # Nobody can be reached, whatever the alert. The lowest code tells whether waiting may help.
            raise self._recipient_error(*min(responses.items(), key=lambda each: each[1]))
        for address, (code, reply) in responses.items():
            if code == 250 or _is_permanent(code):
                progress.waiting = [other for other in progress.waiting if other != address]
                if code != 250:
                    progress.rejections.append(f"{self._describe(code, reply)} (for {address})")
        if progress.waiting:
            raise self._recipient_error(progress.waiting[0], responses[progress.waiting[0]])

    def _recipient_error(self, address: str, response: _Reply) -> OutageError:
        summary = f"{self._describe(*response)} (for {address})"
        hint = "check the channel's to and from, and whether the server needs a username and password"
        return PausedError(f"{summary}; {hint}") if response[0] >= 500 else OutageError(summary)

    def _describe(self, code: int, reply: bytes | str) -> str:
        text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
        return f"{self._endpoint} answered {code} {one_line(text, 200)}"


def _is_accepted(response: _Reply) -> bool:
    return response[0] in (250, 251)


def _is_permanent(code: int) -> bool:
    return code >= 500 and code not in _LOGIN_NEEDED


def _build_mail(alert: Alert, sender: str, recipients: list[str]) -> EmailMessage:
    outline = Outline.of(alert)
    mail = EmailMessage(SMTP.clone(cte_type="7bit"))
    # The mail package would decode =?...?=, and with it any line break that is hidden there.
    mail["Subject"] = f"[{alert.service}] {outline.title}".replace("=?", "= ?")
    mail["From"] = sender
    mail["To"] = ", ".join(recipients)
    mail["Date"] = format_datetime(alert.time)
    domain = parseaddr(sender)[1].rpartition("@")[2]
    mail["Message-ID"] = f"<{alert.id}@{domain}>"
    mail["References"] = f"<incident.{alert.incident}@{domain}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(_text(outline))
    mail.add_alternative(_html(outline), subtype="html")
    return mail


def _text(outline: Outline) -> str:
    parts = [outline.title, *outline.paragraphs]
    for example in outline.examples:
        lines = [f"{label + ':':<13}{text}" for label, text in example.facts.items()]
        if example.link:
            lines.append(f"{example.link_text}: {example.link}")
        parts.append("\n".join(lines))
    parts += [f"{text}: {url}" for text, url in outline.links.items()]
    return "\n\n".join([*parts, f"-- \n{outline.footer}\n"])


def _html(outline: Outline) -> str:
    content = [f'<p style="margin:0 0 8px">{escape(paragraph)}</p>' for paragraph in outline.paragraphs]
    content += [*(_link(url, text) for text, url in outline.links.items()), *map(_table, outline.examples)]
    texts = {"title": escape(outline.title), "footer": escape(outline.footer), "content": "\n".join(content)}
    return _PAGE.format(colour=_COLOURS[outline.status], **texts)


def _table(example: ExampleOutline) -> str:
    rows = "\n".join(
        f'<tr><th scope="row" style="width:92px;padding:2px 8px 2px 0;text-align:left;vertical-align:baseline;'
        f'font-weight:normal;color:#475467">{label}</th>'
        f'<td style="padding:2px 0;vertical-align:baseline;{_WRAP};{_cell_style(label)}">'
        f"{escape(text)}</td></tr>"
        for label, text in example.facts.items()
    )
    table = f'<table cellpadding="0" cellspacing="0" style="width:100%;table-layout:fixed;{_FONT}">\n{rows}\n</table>'
    link = _link(example.link, example.link_text)
    return f'<div style="margin-top:14px;padding-top:12px;border-top:1px solid #e4e7ec">\n{table}\n{link}</div>'


def _cell_style(label: str) -> str:
    return _CODE if label in _CODE_FACTS else ""


def _link(url: str | None, label: str) -> str:
    return f'<p style="margin:6px 0 0"><a href="{escape(url)}" style="color:#175cd3">{label}</a></p>' if url else ""

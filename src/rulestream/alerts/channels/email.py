"""Email, over a connection for each message."""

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
from urllib.parse import urlsplit

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.base import AlertRejectedError
from rulestream.alerts.channels.outline import ExampleOutline, Outline, one_line
from rulestream.alerts.channels.settings import EmailSettings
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

_Answer = tuple[int, bytes]


@dataclass
class _Progress:
    """Of one message, so that a retry for one mailbox sends no second copy to the others."""

    waiting: list[str]
    refusals: list[str] = field(default_factory=list)


class EmailChannel:
    def __init__(self, settings: EmailSettings) -> None:
        url = urlsplit(settings.smtp)
        self._settings = settings
        self._is_tls = url.scheme == "smtps"
        self._host, self._port = url.hostname or "", url.port or (465 if self._is_tls else 25)
        self._place = f"{self._host}:{self._port}"
        self._recipients = list(dict.fromkeys(parseaddr(to)[1] for to in settings.to))
        self._unfinished: dict[str, _Progress] = {}

    def send(self, alert: Alert) -> None:
        progress = self._unfinished.pop(alert.id, None) or _Progress(self._recipients)
        mail = mail_of(alert, self._settings.sender, self._settings.to).as_bytes()
        try:
            with self._session() as server:
                self._hand_over(server, mail, progress)
        except OutageError:
            if len(progress.waiting) < len(self._recipients):
                self._unfinished[alert.id] = progress
            raise
        if progress.refusals:
            raise AlertRejectedError("; ".join(progress.refusals))

    def check(self) -> None:
        """Goes as far as naming the sender and the recipients."""
        with self._session() as server:
            for address, answer in self._address(server, self._recipients).items():
                if not _is_accepted(answer):
                    raise self._recipient_error(address, answer)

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
            mend = f"{error.verify_message}; check ca_file"
            raise PausedError(f"{self._place} has a certificate that is not trusted: {mend}") from None
        except smtplib.SMTPResponseException as error:
            # None of these depends on the message, so a permanent one means that a setting is wrong.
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

    def _address(self, server: smtplib.SMTP, recipients: list[str]) -> dict[str, _Answer]:
        code, words = server.mail(parseaddr(self._settings.sender)[1])
        if code != 250:
            raise smtplib.SMTPResponseException(code, words)
        return {address: server.rcpt(address) for address in recipients}

    def _hand_over(self, server: smtplib.SMTP, mail: bytes, progress: _Progress) -> None:
        answers = self._address(server, progress.waiting)
        if accepted := [address for address, answer in answers.items() if _is_accepted(answer)]:
            code, words = server.data(mail)
            if code != 250 and (not _is_permanent(code) or _ABOUT_THE_SENDER.search(words)):
                raise smtplib.SMTPResponseException(code, words)
            answers |= dict.fromkeys(accepted, (code, words))
        elif progress.waiting == self._recipients:
            # Nobody can be reached, whatever the alert. The lowest code tells whether waiting may help.
            raise self._recipient_error(*min(answers.items(), key=lambda each: each[1]))
        for address, (code, words) in answers.items():
            if code == 250 or _is_permanent(code):
                progress.waiting = [other for other in progress.waiting if other != address]
                progress.refusals += [f"{self._said(code, words)} (for {address})"] * (code != 250)
        if progress.waiting:
            raise self._recipient_error(progress.waiting[0], answers[progress.waiting[0]])

    def _recipient_error(self, address: str, answer: _Answer) -> OutageError:
        said = f"{self._said(*answer)} (for {address})"
        hint = "check the channel's to and from, and whether the server needs a username and password"
        return PausedError(f"{said}; {hint}") if answer[0] >= 500 else OutageError(said)

    def _said(self, code: int, words: bytes | str) -> str:
        text = words.decode(errors="replace") if isinstance(words, bytes) else words
        return f"{self._place} answered {code} {one_line(text, 200)}"


def _is_accepted(answer: _Answer) -> bool:
    return answer[0] in (250, 251)


def _is_permanent(code: int) -> bool:
    return code >= 500 and code not in _LOGIN_NEEDED


_COLOURS = {Status.FAIL: "#b42318", Status.WARN: "#b54708", Status.PASS: "#067647", Status.SKIP: "#475467"}
_CODE_FACTS = ("Path", "Value", "Mended to", "Details", "Key", "Source")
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


def mail_of(alert: Alert, sender: str, recipients: list[str]) -> EmailMessage:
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
    for case in outline.cases:
        lines = [f"{label + ':':<13}{text}" for label, text in case.facts]
        parts.append("\n".join(lines + [f"{case.link_text}: {case.link}"] * bool(case.link)))
    parts += [f"Open the console: {outline.link}"] * bool(outline.link)
    return "\n\n".join([*parts, f"-- \n{outline.footer}\n"])


def _html(outline: Outline) -> str:
    content = [f'<p style="margin:0 0 8px">{escape(paragraph)}</p>' for paragraph in outline.paragraphs]
    content += [_link(outline.link, "Open the console"), *map(_table, outline.cases)]
    texts = {"title": escape(outline.title), "footer": escape(outline.footer), "content": "\n".join(content)}
    return _PAGE.format(colour=_COLOURS[outline.status], **texts)


def _table(case: ExampleOutline) -> str:
    rows = "\n".join(
        f'<tr><th scope="row" style="width:92px;padding:2px 8px 2px 0;text-align:left;vertical-align:baseline;'
        f'font-weight:normal;color:#475467">{label}</th>'
        f'<td style="padding:2px 0;vertical-align:baseline;{_WRAP};{_CODE * (label in _CODE_FACTS)}">'
        f"{escape(text)}</td></tr>"
        for label, text in case.facts
    )
    table = f'<table cellpadding="0" cellspacing="0" style="width:100%;table-layout:fixed;{_FONT}">\n{rows}\n</table>'
    link = _link(case.link, case.link_text)
    return f'<div style="margin-top:14px;padding-top:12px;border-top:1px solid #e4e7ec">\n{table}\n{link}</div>'


def _link(url: str | None, words: str) -> str:
    return f'<p style="margin:6px 0 0"><a href="{escape(url)}" style="color:#175cd3">{words}</a></p>' if url else ""

"""An alert as a mail, in plain text and in HTML. Mail programs need tables for layout, and styles in each tag."""

from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, parseaddr
from html import escape

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.outline import Case, Outline
from rulestream.rules.outcome import Status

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


def _table(case: Case) -> str:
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

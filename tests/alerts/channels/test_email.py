import socket
from html.parser import HTMLParser

import pytest

from rulestream.alerts.channels.base import AlertRejectedError
from rulestream.errors import OutageError
from rulestream.runtime.service import PausedError
from tests.alerts.support import CONSOLE, Harness, alert_about, channel, email_to, finding, send
from tests.support.smtp import MailServer

LOGIN = {"username": "dq", "password": "p@ss/word"}
TEAM = ["a@example.com", "Zoë B <b@example.com>"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_both_parts_of_a_mail_say_what_to_fix(mail_server):
    alert = alert_about({"qty": -3})
    send(alert, **email_to(mail_server, to=TEAM))
    [mail] = mail_server.mails
    assert (mail.subject, mail.recipients) == ("[shop] FAIL quantity in orders", ["a@example.com", "b@example.com"])
    assert mail.message["to"] == ", ".join(TEAM)
    for words in ("at least one piece", "-3 is too few", "$.qty", "order-1", "raw/0/0", alert.examples[0].version):
        assert words in mail.text
        assert words in Page(mail.html).text
    assert Page(mail.html).links == [
        f"{CONSOLE}/{page}"
        for page in ("rules/orders/quantity", "silences?pipeline=orders&rule=quantity", "records/orders/raw/0/0")
    ]


def test_a_record_s_text_is_no_html(mail_server):
    note = "<img src=x><a href='y'>é</a> &amp; {title}"
    send(alert_about({"note": note}, key=b"<b>"), **email_to(mail_server))
    page = Page(mail_server.mails[0].html)
    assert f"it says {note}" in page.text
    assert not page.tags & {"img", "b"}
    assert all(link.startswith(CONSOLE) for link in page.links)


@pytest.mark.parametrize(
    "name", ["a\r\nBcc: b@example.com", "=?utf-8?q?a=0D=0ABcc:_b@example.com?=", "é\u2028\x85" * 99]
)
def test_no_text_adds_a_header(mail_server, name):
    send(Harness().find(finding(name=name)).alerts[0], **email_to(mail_server))
    [mail] = mail_server.mails
    assert "bcc" not in mail.message
    assert mail.subject.isprintable()


@pytest.mark.parametrize("way", ["starttls", "tls"])
def test_a_login_goes_over_tls_to_a_server_that_is_trusted(certificate, way):
    with MailServer(**{way: certificate.context}, login=tuple(LOGIN.values())) as server:
        with pytest.raises(PausedError, match="not trusted"):
            send(alert_about(), **email_to(server, **LOGIN))
        assert server.logins == []
        send(alert_about(), **email_to(server, **LOGIN, ca_file=certificate.ca_file))
    assert [mail.is_encrypted for mail in server.mails] == [True]


def test_a_password_goes_in_clear_only_when_the_settings_say_so():
    with MailServer(login=tuple(LOGIN.values())) as server:
        with pytest.raises(PausedError, match="offers no STARTTLS"):
            send(alert_about(), **email_to(server, **LOGIN))
        assert server.logins == []
        send(alert_about(), **email_to(server, **LOGIN, starttls=False))
    assert len(server.mails) == 1


@pytest.mark.parametrize(("login", "code"), [({}, "530"), (LOGIN | {"password": "wrong"}, "535")])
def test_a_missing_or_wrong_login_holds_the_mail(login, code):
    with MailServer(login=tuple(LOGIN.values())) as server, pytest.raises(PausedError, match=code):
        send(alert_about(), **email_to(server, **login, starttls=False))


@pytest.mark.parametrize(("answer", "kind"), [("451 Try later", OutageError), ("554 Spam", AlertRejectedError)])
def test_the_answer_to_a_mail_says_whether_the_fault_may_pass(mail_server, answer, kind):
    mail_server.script["DATA"].append(answer)
    with pytest.raises(kind, match=answer) as raised:
        send(alert_about(), **email_to(mail_server))
    assert raised.type is kind


def test_only_the_mailbox_that_was_busy_gets_the_retry(mail_server):
    mail_server.script["b@example.com"].append("450 Greylisted")
    alert = alert_about()
    with channel(**email_to(mail_server, to=TEAM)) as email:
        with pytest.raises(OutageError, match="Greylisted"):
            email.send(alert)
        email.send(alert)
    assert [mail.recipients for mail in mail_server.mails] == [["a@example.com"], ["b@example.com"]]


def test_a_mailbox_that_is_gone_is_told_of_and_the_others_get_the_mail(mail_server):
    mail_server.script["a@example.com"].append("550 No such user")
    with pytest.raises(AlertRejectedError, match=r"550 No such user \(for a@example.com\)"):
        send(alert_about(), **email_to(mail_server, to=TEAM))
    assert [mail.recipients for mail in mail_server.mails] == [["b@example.com"]]


def test_a_server_that_never_speaks_times_out(mail_server):
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(OutageError, match="timed out"):
        send(alert_about(), **email_to(mail_server, smtp=f"smtp://127.0.0.1:{mute.getsockname()[1]}", timeout="0.1s"))

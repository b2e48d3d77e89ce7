"""An answer that means a wrong setup holds the alert back. One that blames the alert lets the next go out."""

from pathlib import Path

import pytest

from rulestream.alerts.channels.base import AlertRejectedError
from rulestream.errors import OutageError
from rulestream.runtime.service import PausedError
from tests.alerts.support import SECRET, alert_about, channel, email_to, send
from tests.support.smtp import MailServer

KEY = "k" * 32
TEAM = ["a@example.com", "b@example.com"]


def endpoint(kind, receiver):
    credentials = {"pagerduty": {"routing_key": KEY}, "webhook": {"secret": SECRET, "headers": {"x-team": "data"}}}
    return {"type": kind, "url": receiver.url} | credentials.get(kind, {})


@pytest.mark.parametrize(
    ("kind", "status", "answer", "setting"),
    [
        ("pagerduty", 400, "Invalid routing key", "routing_key"),
        ("pagerduty", 400, """{"errors":["Length of 'routing_key' is incorrect"]}""", "routing_key"),
        ("pagerduty", 404, "", "url"),
        ("slack", 410, "channel_is_archived", "url"),
        ("slack", 400, "user_not_found", "url"),
        ("slack", 400, "invalid_token", "url"),
        ("slack", 200, '{"ok":false,"error":"not_authed"}', "url"),
        ("teams", 400, '{"error":{"code":"WorkflowTriggerIsNotEnabled"}}', "url"),
        ("teams", 400, '{"error":{"code":"InvalidApiVersion"}}', "url"),
        ("teams", 410, "", "url"),
        ("teams", 200, "Microsoft Teams endpoint returned HTTP error 400 with ContextId 1", "url"),
        ("teams", 200, "Invalid webhook URL", "url"),
        ("webhook", 410, "", "url"),
        ("webhook", 415, "", "headers"),
        ("webhook", 400, "No matching signature found", "secret"),
        ("webhook", 400, "The plain HTTP request was sent to HTTPS port", "https://"),
    ],
)
def test_a_wrong_setup_is_waited_out_and_names_its_setting(receiver, kind, status, answer, setting):
    receiver.script.append((status, {}, answer))
    with pytest.raises(PausedError, match=f"; .*{setting}") as raised:
        send(alert_about(), **endpoint(kind, receiver))
    assert "/hook" not in str(raised.value)


@pytest.mark.parametrize(
    ("kind", "status", "answer"),
    [
        ("pagerduty", 400, """{"errors":["'payload.summary' is missing or blank"]}"""),
        ("slack", 400, "invalid_blocks"),
        ("teams", 400, '{"error":{"code":"InvalidRequestContent"}}'),
        ("webhook", 400, "the field signature is too long"),
        ("webhook", 409, ""),
    ],
)
def test_a_bad_alert_is_rejected(receiver, kind, status, answer):
    receiver.script.append((status, {}, answer))
    with pytest.raises(AlertRejectedError):
        send(alert_about(), **endpoint(kind, receiver))


def test_a_ca_file_that_has_gone_is_a_wrong_setup(receiver):
    with pytest.raises(PausedError, match="check ca_file"):
        send(alert_about(), **endpoint("slack", receiver), ca_file=Path("gone.pem"))


@pytest.mark.parametrize(
    ("steps", "answer"),
    [
        (TEAM, "554 5.7.1 Relay access denied"),
        (TEAM, "550 5.1.1 No such user"),
        (["DATA"], "550 5.7.60 Client does not have permissions to send as this sender"),
        (["DATA"], "554 Message rejected: Email address is not verified"),
        (["DATA"], "550 5.4.5 Daily user sending limit exceeded"),
    ],
)
def test_a_mail_that_can_reach_nobody_goes_to_all_once_the_setup_is_fixed(mail_server, steps, answer):
    for step in steps:
        mail_server.script[step].append(answer)
    alert = alert_about()
    with channel(**email_to(mail_server, to=TEAM)) as email:
        with pytest.raises(PausedError, match=f"{answer}.*check the channel's .*from"):
            email.send(alert)
        email.send(alert)
    assert [mail.recipients for mail in mail_server.mails] == [TEAM]


def test_a_rejected_recipient_is_not_given_up_while_nobody_has_the_mail(mail_server):
    mail_server.script["a@example.com"].append("554 Relay access denied")
    mail_server.script["b@example.com"].append("450 Greylisted")
    alert = alert_about()
    with channel(**email_to(mail_server, to=TEAM)) as email:
        with pytest.raises(OutageError, match="Greylisted"):
            email.send(alert)
        email.send(alert)
    assert [mail.recipients for mail in mail_server.mails] == [TEAM]


@pytest.mark.parametrize("kind", ["webhook", "slack", "teams", "pagerduty"])
def test_a_check_reaches_the_host_and_posts_nothing(receiver, kind):
    with channel(**endpoint(kind, receiver)) as opened:
        opened.check()
        receiver.stop()
        with pytest.raises(OutageError, match="cannot reach"):
            opened.check()
    assert receiver.calls == []


def test_a_check_knows_the_form_of_a_routing_key(receiver):
    settings = endpoint("pagerduty", receiver) | {"routing_key": "u+a-key-of-the-rest-api"}
    with channel(**settings) as opened, pytest.raises(PausedError, match="routing_key is not 32"):
        opened.check()


def test_a_check_tries_the_login_and_every_recipient_and_sends_no_mail():
    with MailServer(login=("dq", "right")) as server:
        settings = email_to(server, to=TEAM, username="dq", starttls=False)
        with channel(**settings, password="wrong") as email, pytest.raises(PausedError, match="535"):
            email.check()
        server.script["b@example.com"].append("550 No such user")
        with channel(**settings, password="right") as email:
            with pytest.raises(PausedError, match=r"\(for b@example.com\)"):
                email.check()
            email.check()
    assert server.mails == []

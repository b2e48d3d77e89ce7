import pytest

from rulestream.alerts.direct import DirectSender, check_channels
from rulestream.errors import OutageError
from rulestream.settings.file import SettingsFile
from tests.alerts.support import CONSOLE, email_to, finding
from tests.support.command import rulestream, write_yaml


@pytest.fixture
def settings(tmp_path, receiver, mail_server):
    channels = {"hook": {"type": "webhook", "url": receiver.url}, "mail": email_to(mail_server)}
    alerts = {"console": CONSOLE, "channels": channels, "routes": [{"name": "failures", "to": ["hook", "mail"]}]}
    return write_yaml(tmp_path / "settings.yaml", {"name": "shop", "alerts": alerts})


def test_findings_reach_every_channel_without_kafka_and_make_no_storm(settings, receiver, mail_server):
    DirectSender(SettingsFile(settings)).send([finding(number) for number in range(50)], set())
    assert [alert["count"] for alert in receiver.alerts] == [1, 49]
    assert (receiver.alerts[0]["link"], receiver.alerts[0]["silence_link"]) == (f"{CONSOLE}/findings/finding-0", None)
    assert [mail.subject for mail in mail_server.mails] == [
        "[shop] FAIL check ledger",
        "[shop] FAIL check ledger: 49 more",
    ]


def test_a_dead_channel_is_tried_again_and_the_others_are_not(settings, receiver, mail_server):
    receiver.script.append(503)
    sender, receipts = DirectSender(SettingsFile(settings)), set()
    with pytest.raises(OutageError, match="route failures cannot reach hook"):
        sender.send([finding()], receipts)
    assert len(mail_server.mails) == 1
    sender.send([finding()], receipts)
    assert (len(receiver.alerts), len(mail_server.mails)) == (1, 1)


def test_test_sends_a_sample_through_each_channel(settings, receiver, mail_server):
    done = rulestream("alert", settings, "--test")
    assert (done.returncode, done.stderr) == (0, "hook: sent\nmail: sent\n")
    assert receiver.alerts[0]["event"] == "test"
    assert "Nothing is wrong" in mail_server.mails[0].text


def test_test_names_the_channel_that_fails_and_tries_the_rest(settings, receiver):
    receiver.status = 401
    done = rulestream("alert", settings, "--test")
    assert done.returncode == 2
    assert "hook: failed: 127.0.0.1" in done.stderr
    assert "answered 401; check the channel's url and credentials\nmail: sent" in done.stderr


def test_channels_are_checked_without_a_message(settings, receiver, mail_server):
    mail_server.script["oncall@example.com"].append("550 No such user")
    problems = dict(check_channels(SettingsFile(settings)))
    assert (problems["hook"], "550 No such user" in problems["mail"]) == (None, True)
    assert (receiver.calls, mail_server.mails) == ([], [])

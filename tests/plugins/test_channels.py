"""Alert channels from plug-in files."""

import pytest

from rulestream.alerts.alert import ConsoleLinks
from rulestream.alerts.channels import open_channels
from rulestream.alerts.channels.base import AlertRejectedError, send_alert
from rulestream.alerts.composer import AlertComposer
from rulestream.alerts.settings import alert_settings
from rulestream.errors import OutageError, SetupError
from rulestream.settings.file import SettingsFile
from tests.scripts.test_generate import faults
from tests.tools.support import call


@pytest.fixture
def send(plugin, tmp_path):
    """Sends a sample through a channel of the type `post`."""

    def send_through(code, keys=""):
        plugin(f"@channel\n{code}")
        settings = tmp_path / "settings.yaml"
        settings.write_text(f"name: a\nplugins: [extra.py]\nalerts:\n  channels:\n    c: {{type: post, {keys}}}\n")
        with open_channels(alert_settings(SettingsFile(settings)).channels, tmp_path) as channels:
            send_alert(channels["c"], AlertComposer("a", "r", ConsoleLinks()).sample())

    return send_through


def test_the_manuals_channel_sends_a_sample(manual, receiver, monkeypatch):
    monkeypatch.setenv("SMS_URL", receiver.url)
    assert call("alert", manual / "settings.yaml", "--test") == (0, "on-call: sent\n")
    assert [each.json["to"] for each in receiver.calls] == [["+4930901820"]]
    assert faults("settings", (manual / "settings.yaml").read_text()) == []


def test_it_gets_the_alert_as_json_and_its_keys_as_annotated(send):
    code = "def post(alert, schema: str, timeout: int, tries=3): "
    code += "raise AlertRejectedError([alert['event'], schema, timeout, tries])"
    with pytest.raises(AlertRejectedError, match=r"\['test', '1', 5, 3\]"):
        send(code, "schema: 1, timeout: '5'")


def test_any_other_exception_is_retried_and_its_text_not_shown(send):
    with pytest.raises(OutageError, match=r"^post\(\) raised ValueError at extra.py:7$"):
        send("def post(alert, token: str): int(token)", "token: secret")


@pytest.mark.parametrize(
    ("code", "keys", "problem"),
    [
        ("def post(alert, to: str): ...", "", "settings.yaml:5:.*the key to is missing"),
        ("def post(alert, tries: int): ...", "tries: many", "settings.yaml:5:.*tries should be a valid integer"),
        ("def post(alert, number=1): ...", "numbr: 1", "unknown key numbr; did you mean number?"),
        ("def post(alert): ...", "timeout: 5s", "unknown key timeout; the keys here are type"),
        ("def posts(alert): ...", "", "one of email, .*, posts; did you mean posts?"),
        ("def post(): ...", "", "has to take the alert"),
        ("def post(alert, **keys): ...", "", "has to take the alert"),
        ("def post(alert, zone: tzinfo): ...", "", "has an annotation that no setting can fit"),
    ],
)
def test_wrong_keys_stop_the_start(send, code, keys, problem):
    with pytest.raises(SetupError, match=problem):
        send(code, keys)

import time
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from rulestream.alerts.channels.base import AlertRejectedError, RateLimitedError
from rulestream.errors import OutageError
from rulestream.runtime.service import PausedError
from tests.alerts.support import SECRET, alert_about, send
from tests.support.receiver import Receiver


def failure(url, **settings):
    with pytest.raises((OutageError, AlertRejectedError)) as raised:
        send(alert_about(), type="webhook", url=url, **settings)
    assert "/hook" not in str(raised.value)
    return raised.value


@pytest.mark.parametrize("secret", [SECRET, SECRET.removeprefix("whsec_"), "whsec_YWJjZA=="])
def test_the_standard_webhooks_library_verifies_the_signature(receiver, secret):
    alert = alert_about({"note": "größer 🙂"})
    send(alert, type="webhook", url=receiver.url, secret=secret, headers={"Authorization": "Bearer t"})
    [call] = receiver.calls
    payload = Webhook(secret).verify(call.body, call.headers)
    assert (payload["type"], payload["data"]["format"], call.headers["webhook-id"]) == ("alert.first", 1, alert.id)
    assert payload["data"]["examples"][0]["value"] == '"größer 🙂"'
    assert call.headers["authorization"] == "Bearer t"
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(call.body.replace(b"WARN", b"PASS"), call.headers)


@pytest.mark.parametrize(
    ("statuses", "kind"),
    [((408, 429, 500, 503), OutageError), ((301, 401, 404, 410), PausedError), ((400, 413, 422), AlertRejectedError)],
)
def test_an_answer_says_whether_the_fault_may_pass(receiver, statuses, kind):
    receiver.script += statuses
    assert [type(failure(receiver.url)) for _ in statuses] == [kind] * len(statuses)


def test_retry_after_is_read_as_seconds_or_as_a_date(receiver):
    receiver.script += [(503, {"Retry-After": text}, "") for text in ("120", formatdate(time.time() + 900), "soon")]
    seconds, date, nonsense = (failure(receiver.url) for _ in range(3))
    assert seconds.seconds == 120
    assert 800 < date.seconds <= 900
    assert not isinstance(nonsense, RateLimitedError)


def test_a_receiver_that_hangs_or_is_down_is_an_outage(receiver):
    receiver.may_answer.clear()
    assert "did not answer in 0.1 s" in str(failure(receiver.url, timeout="0.1s"))
    receiver.stop()
    assert "cannot reach 127.0.0.1" in str(failure(receiver.url))


def test_a_certificate_has_to_be_trusted(certificate):
    with Receiver(certificate.context) as receiver:
        assert "not trusted; check ca_file" in str(failure(receiver.url))
        send(alert_about(), type="webhook", url=receiver.url, ca_file=certificate.ca_file)
        assert len(receiver.alerts) == 1

"""Real rules and real routes, with no broker between them and a clock that the test sets."""

import functools
import json
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import msgspec
from confluent_kafka import Message

from rulestream.alerts.alert import ConsoleLinks
from rulestream.alerts.channels import open_channels
from rulestream.alerts.classifier import EventClassifier
from rulestream.alerts.composer import AlertComposer
from rulestream.alerts.events import earliest
from rulestream.alerts.matcher import RouteMatcher
from rulestream.alerts.muter import Muter
from rulestream.alerts.policies import route_policies
from rulestream.alerts.settings import AlertSettings, RouteSettings
from rulestream.alerts.silences import Silence, SilenceStore
from rulestream.codecs.messages import PlainMessage
from rulestream.codecs.registry import Registry
from rulestream.findings.finding import Finding
from rulestream.results.definition import RuleSetDefinition
from rulestream.results.result import Status
from rulestream.rules.loader import load_ruleset
from rulestream.settings.model import Settings
from tests.support.engine import OneAtATime

SECRET = "whsec_" + "c2lnbmluZy1rZXktZm9yLXRlc3RzLW9ubHkh"
CONSOLE = "https://dq.example.com"
RULES = """\
ruleset: orders
sensitive: [customer.email]
stages:
  - name: validate
    rules:
      - name: quantity
        field: qty
        test: qty > 0
        description: An order is for at least one piece.
        message: "{qty} is too few"
        tags: [stock]
      - {name: note, field: note, test: note == 'ok', severity: WARN, message: "it says {note}"}
      - {name: email, field: customer.email, test: is_email(customer.email), message: "{customer.email} is odd"}
      - name: price
        each: items[*]
        field: price
        description: Every item has a price.
        tags: [money]
        until_fail:
          - {name: present, test: price != null, fix: 0}
          - {name: positive, test: price >= 0, fix: abs(price)}
      - name: size
        field: qty
        until_pass:
          - {name: bulk, test: qty >= 100}
          - {name: usual}
"""


@functools.cache
def ruleset_of(rules):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.yaml").write_text(rules)
        return load_ruleset(Path(folder, "rules.yaml"))


class StoredSilences(SilenceStore):
    """The real store, which reads each record as it writes it."""

    def __init__(self):
        super().__init__(SimpleNamespace(settings=Settings(name="shop"), publisher=self))

    def catch_up(self):
        pass

    def publish_all(self, _, records):
        for key, value in records:
            self._apply(Message(key=key, value=value))


class Harness:
    """One route over the pipeline `orders`. Keyword arguments are the route's keys."""

    def __init__(self, rules=RULES, options=None, registry=None, incidents=(), silences=None, **route):
        pipeline = {"name": "orders", "input": "raw", "output": "good", "ruleset": "rules.yaml", **(options or {})}
        settings = Settings(name="shop", pipelines=[pipeline], registry=registry and {"url": registry.url})
        route, links = RouteSettings(**{"name": "failures", "to": "hook", **route}), ConsoleLinks(CONSOLE)
        self.ruleset = ruleset_of(rules)
        self.definitions = {self.ruleset.version: json.loads(json.dumps(self.ruleset.definition()))}
        self.now = self.offset = self.unevaluated = 0
        self.pending = []
        self._processor = OneAtATime(self.ruleset, settings.pipelines[0], registry and Registry(settings.registry))
        self._classifier = EventClassifier(settings, route, RouteMatcher(route, self._count_unevaluated), self, links)
        composer, self.silences = AlertComposer("shop", route.name, links), silences or StoredSilences()
        self.muter = Muter(composer, self.pending.append, self.silences, "failures.hook", self._topic_id, self._time)
        self.policies = route_policies(route, settings, composer, self.pending.append, self.muter.mutes_no_data)
        self.muter.policies, self.topic_id, self.written_at = self.policies, "first", 0
        for policy in self.policies:
            policy.restore(set(incidents), self.now)

    def get(self, version):
        """This and `read_all` stand in for the rule-set store."""
        return RuleSetDefinition.from_content(self.definitions.get(version))

    def read_all(self):
        return {version: self.get(version) for version in self.definitions}

    @property
    def alerts(self):
        return [each.alert for each in self.pending]

    @property
    def events(self):
        return [(alert.event, alert.count) for alert in self.alerts]

    @property
    def held(self):
        """The earliest offset that is kept back, if any is."""
        return earliest(held for policy in self._all_policies() for held in policy.held()).get(("good", 0))

    def send(self, *records, key=None, topic="raw", damage=lambda output: output):
        """Runs the rules, and shows the route their outputs."""
        for record in records:
            value = record if isinstance(record, bytes) else json.dumps(record).encode()
            message = PlainMessage(value, key, None, topic, 1_700_000_000_000)
            output, _, labels = self._processor.process(value, message, "good")
            source = f"{topic}/0/{self.offset}"
            self.show(damage(output), key, status=labels.status.value, version=labels.version, source=source)
        return self

    def show(self, value, key=None, topic="good", **labels):
        labels = {"pipeline": "orders", "source": f"raw/0/{self.offset}", **labels}
        headers = [(f"rulestream.{name}", text.encode()) for name, text in labels.items() if text]
        message = Message(
            topic, 0, self.offset, key, value, headers, None, (1, 1_700_000_000_000 + 1000 * self.written_at)
        )
        self.offset += 1
        if event := self._classifier.classify(message, headers):
            for policy in self._all_policies():
                policy.add(event, self.now)
        return self

    def find(self, *findings):
        for each in findings:
            self.show(each.encode(), topic="shop.findings")
        return self

    def wait(self, seconds, is_caught_up=True):
        for step in (0, seconds):
            self.now += step
            for policy in self._all_policies():
                policy.tick(self.now, is_caught_up)
        return self

    def flush(self):
        for policy in self._all_policies():
            policy.flush(self.now)
        return self

    def silence(self, seconds, **scope):
        end = self._time() + timedelta(seconds=seconds)
        silence = Silence(
            id=f"s{len(self.silences.known())}", reason="Known.", author="on-call", start=self._time(), end=end, **scope
        )
        self.silences.publish_all(None, [(silence.id.encode(), msgspec.json.encode(silence))])
        return self

    def _all_policies(self):
        self.muter.refresh()
        return [self.muter, *self.policies]

    def _time(self):
        return datetime.fromtimestamp(1_700_000_000 + self.now, UTC)

    def _topic_id(self, _):
        return self.topic_id

    def _count_unevaluated(self):
        self.unevaluated += 1


def finding(number=1, **fields):
    usual = {"kind": "check", "name": "ledger", "version": "abc", "status": Status.FAIL, "message": "3 rows differ"}
    return Finding(id=f"finding-{number}", time=datetime(2024, 5, 6, tzinfo=UTC), **usual | fields)


def alert_about(record=None, key=b"order-1"):
    return Harness(status=["WARN", "FAIL"]).send(record or {"qty": 0}, key=key).alerts[0]


def email_to(server, **settings):
    return {"type": "email", "smtp": server.url, "from": "dq@example.com", "to": ["oncall@example.com"], **settings}


@contextmanager
def channel(**settings):
    with open_channels(AlertSettings(channels={"it": settings}).channels, Path()) as channels:
        yield channels["it"]


def send(alert, **settings):
    with channel(**settings) as opened:
        opened.send(alert)

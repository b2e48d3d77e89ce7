"""Which breaches and silences are open, kept in a topic so that a restart neither repeats nor forgets them."""

import json

from rulestream.alerts.alert import Alert
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.publisher import Publisher
from rulestream.kafka.reader import TopicReader
from rulestream.kafka.topic_plans import TopicPlan

INCIDENTS_PLAN = TopicPlan(1, config={"cleanup.policy": "compact"})


def open_incidents(cluster: Cluster) -> dict[str, set[str]]:
    """By the channel that was told of them. May raise OutageError."""
    with TopicReader(cluster, cluster.settings.incidents_topic) as reader:
        latest = {message.key(): message.value() for message in reader.to_end()}
    found: dict[str, set[str]] = {}
    for key, value in latest.items():
        if key and value:
            channel, _, incident = key.decode(errors="replace").partition("/")
            found.setdefault(channel, set()).add(incident)
    return found


def note_incident(publisher: Publisher, topic: str, channel: str, alert: Alert) -> None:
    """For an alert that has been delivered. Does nothing unless it opens or closes one."""
    if alert.is_all_clear or alert.event in ("threshold", "quiet"):
        state = json.dumps({"format": 1, "title": alert.title, "since": alert.time.isoformat()}).encode()
        publisher.publish(topic, f"{channel}/{alert.incident}".encode(), b"" if alert.is_all_clear else state)

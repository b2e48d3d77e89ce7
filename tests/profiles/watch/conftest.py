import json

import pytest

from rulestream.mart.database import Mart
from rulestream.profiles.watch.store import WatchHistory
from rulestream.profiles.watch.watcher import run_watches
from rulestream.runtime.service import Service
from rulestream.settings.file import SettingsFile
from tests.support.cluster import unique
from tests.support.command import write_yaml


class Watch:
    """A watch named orders, with a topic and a mart of its own."""

    def __init__(self, kafka, folder, url):
        self.kafka, self.name, self.path = kafka, unique(), folder / "settings.yaml"
        self.topic = kafka.create_topic(partitions=3)
        self.url, self.mart = url, Mart(url, folder)

    def settle(self, shared=None, **watch):
        settings = {
            "name": self.name,
            "kafka": {"bootstrap.servers": self.kafka.bootstrap},
            "mart": {"url": self.url},
            "profiles": {"watch": [{"name": "orders", "topic": self.topic, "window": 200, "learn": 300} | watch]},
        }
        return write_yaml(self.path, settings | (shared or {}))

    def run(self, records):
        """Publishes them, and runs a new watcher until it has caught up."""
        self.kafka.publish(self.topic, records)
        run_watches(SettingsFile(self.path), Service("profile"), until_idle=0)

    def windows(self):
        with self.mart.reading() as connection:
            return WatchHistory(connection, "orders").windows()

    def findings(self, at_least=0):
        return [json.loads(record.value) for record in self.kafka.read(f"{self.name}.findings", at_least)]


@pytest.fixture
def watch(kafka, tmp_path, request):
    in_postgresql = getattr(request, "param", None) == "postgresql"
    url = request.getfixturevalue("postgres").create_database().url if in_postgresql else "sqlite:///quality.db"
    watch = Watch(kafka, tmp_path, url)
    with watch.mart:
        yield watch

"""Reports an input from which nothing comes, once, and again when something does."""

from collections.abc import Collection

from rulestream.alerts.composer import Composer
from rulestream.alerts.pace import Pace, Post
from rulestream.alerts.tally import Sighting
from rulestream.settings.model import PipelineSettings
from rulestream.settings.topics import TopicChoice


class Silence(Pace):
    """For one pipeline. Each entry of its `input` is watched by itself, and a pattern as a whole."""

    def __init__(self, composer: Composer, post: Post, seconds: float, pipeline: PipelineSettings) -> None:
        self._composer = composer
        self._post = post
        self._seconds = seconds
        self._pipeline = pipeline
        self._heard: dict[str, float] = {}
        self._quiet: set[str] = set()
        self._inputs_by_topic: dict[str, list[str]] = {}

    def take_up(self, open_incidents: Collection[str], now: float) -> None:
        name, inputs = self._pipeline.name, self._pipeline.input
        self._quiet = {each for each in inputs if self._composer.incident("quiet", name, each) in open_incidents}

    def add(self, sighting: Sighting, now: float) -> None:
        if sighting.pipeline != self._pipeline.name:
            return
        for each in self._inputs_with(sighting.source.partition("/")[0]):
            self._heard[each] = now
            if each in self._quiet:
                self._quiet.remove(each)
                parcel = self._composer.silence("resumed", self._pipeline.name, each, self._seconds)
                self._post(parcel._replace(held={sighting.partition: sighting.offset}))

    def tick(self, now: float, is_caught_up: bool) -> None:
        for each in self._pipeline.input:
            if now - self._heard.setdefault(each, now) >= self._seconds and is_caught_up and each not in self._quiet:
                self._quiet.add(each)
                self._post(self._composer.silence("quiet", self._pipeline.name, each, self._seconds))

    def _inputs_with(self, topic: str) -> list[str]:
        if topic not in self._inputs_by_topic:
            patterns = [each for each in self._pipeline.input_patterns if TopicChoice((), (each,)).among([topic])]
            self._inputs_by_topic[topic] = [topic, *patterns]
        return self._inputs_by_topic[topic]

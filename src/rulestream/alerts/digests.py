"""A message at once, and then at most one a window, for each rule."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from rulestream.alerts.alert import Subject
from rulestream.alerts.composer import Composer
from rulestream.alerts.pace import Pace, Post
from rulestream.alerts.tally import Sighting, Tally
from rulestream.kafka.runs import Offsets


@dataclass
class _Window:
    end: float
    tally: Tally = field(default_factory=Tally)


class Digests(Pace):
    """A subject's first match goes out at once. After a whole window without one, the next is a first again."""

    def __init__(self, composer: Composer, post: Post, seconds: float) -> None:
        self._composer = composer
        self._post = post
        self._seconds = seconds
        self._windows: dict[Subject, _Window] = {}

    def add(self, sighting: Sighting, now: float) -> None:
        for match in sighting.matches:
            if window := self._windows.get(match.subject):
                window.tally.add(sighting, [match])
            else:
                self._post(self._composer.first(match.subject, Tally().add(sighting, [match]), self._seconds))
                self._windows[match.subject] = _Window(now + self._seconds)

    def tick(self, now: float, is_caught_up: bool) -> None:
        for subject, window in list(self._windows.items()):
            if now >= window.end and window.tally.counts:
                self._report(subject, now)
            elif now >= window.end and is_caught_up:
                del self._windows[subject]

    def flush(self, now: float) -> None:
        for subject, window in self._windows.items():
            if window.tally.counts:
                self._report(subject, now)

    def held(self) -> Iterable[Offsets]:
        return [window.tally.held for window in self._windows.values()]

    def _report(self, subject: Subject, now: float) -> None:
        self._post(self._composer.digest(subject, self._windows[subject].tally))
        self._windows[subject] = _Window(now + self._seconds)

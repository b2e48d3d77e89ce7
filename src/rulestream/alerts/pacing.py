"""Which paces a route's settings ask for."""

from rulestream.alerts.composer import Composer
from rulestream.alerts.digests import Digests
from rulestream.alerts.pace import Pace, Post
from rulestream.alerts.settings import RouteSettings
from rulestream.alerts.silence import Silence
from rulestream.alerts.tally import Sighting
from rulestream.alerts.thresholds import Threshold
from rulestream.settings.model import Settings


class EachRecord(Pace):
    def __init__(self, composer: Composer, post: Post) -> None:
        self._composer = composer
        self._post = post

    def add(self, sighting: Sighting, now: float) -> None:
        if sighting.matches:
            self._post(self._composer.record(sighting))


def plain_pace(composer: Composer, post: Post, digest: float | None) -> Pace:
    return EachRecord(composer, post) if digest is None else Digests(composer, post, digest)


def paces_of(route: RouteSettings, settings: Settings, composer: Composer, post: Post) -> list[Pace]:
    paces = [] if route.threshold else [plain_pace(composer, post, route.digest)]
    for pipeline in route.pipelines(settings):
        if route.threshold:
            paces.append(Threshold(composer, post, route, pipeline.name))
        if route.quiet:
            paces.append(Silence(composer, post, route.quiet, pipeline))
    return paces

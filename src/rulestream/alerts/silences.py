"""Silences, and the compacted topic `<name>.silences` that stores them together with what they have muted."""

import logging
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

import msgspec

from rulestream.alerts.scope import Scope
from rulestream.alerts.settings import unknown_rules
from rulestream.errors import SetupError
from rulestream.expr.times import clock
from rulestream.formatting import did_you_mean
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.follower import TopicFollower
from rulestream.kafka.offsets import OFFSETS_SPEC
from rulestream.kafka.partitions import Partition
from rulestream.settings.model import Settings

log = logging.getLogger(__name__)

SILENCES_SPEC = OFFSETS_SPEC
_LONGEST = timedelta(days=366)
_KEPT_FOR = timedelta(days=30)
_LONGEST_TEXT = 500

_Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Silence(msgspec.Struct, frozen=True, kw_only=True):
    """Mutes what matches all of `pipeline`, `rule` and `tag`. With none of them, it mutes everything."""

    format: Literal[1] = 1
    id: str
    pipeline: str | None = None
    rule: str | None = None
    tag: str | None = None
    reason: str
    author: str
    start: _Moment
    end: _Moment
    ended_by: str | None = None
    """Who ended it early."""

    @property
    def scope(self) -> Scope:
        return Scope(**{key: [name] for key in ("pipeline", "rule", "tag") if (name := getattr(self, key))})

    @property
    def subject(self) -> str:
        """What it mutes, in words."""
        rules = " with ".join(f"{key} {name}" for key in ("rule", "tag") if (name := getattr(self, key)))
        return " in ".join(filter(None, (rules, self.pipeline and f"pipeline {self.pipeline}"))) or "everything"

    def is_active(self, now: datetime | None = None) -> bool:
        return (now or clock()) < self.end


class Tally(msgspec.Struct, kw_only=True):
    """What one silence has muted for one route and channel, in one partition."""

    format: Literal[1] = 1
    topic_id: str | None = None
    first: int
    last: int
    """A record from `first` to `last` that is read again has been counted already."""
    counts: dict[str, int] = {}
    """By rule, as in an alert."""
    is_news: bool = True
    """False while a threshold would have kept all of it from being sent anyway."""


class SilenceStore(TopicFollower):
    """Use it in a `with` block. Methods raise SetupError or OutageError.

    A *pair* is a route and a channel, as `route.channel`. The keys are `ID` for a silence, `ID/PAIR/TOPIC/PARTITION`
    for a tally, and `ID/PAIR` once the pair has sent its closing message.
    """

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, cluster.settings.silences_topic)
        self._clear()

    def add(
        self,
        *,
        duration: timedelta,
        reason: str,
        author: str,
        pipeline: str | None = None,
        rule: str | None = None,
        tag: str | None = None,
    ) -> Silence:
        """A wrong pipeline is an error. For a wrong rule or tag, see `silence_warnings`."""
        if not timedelta() < duration <= _LONGEST:
            raise SetupError(f"a silence lasts more than no time and at most {_LONGEST.days}d")
        for name, text in {"reason": reason, "author": author, "pipeline": pipeline, "rule": rule, "tag": tag}.items():
            _check_text(name, text)
        if pipeline:
            self.cluster.settings.pipeline(pipeline)
        if problem := self.prepare():
            raise SetupError(f"silences cannot be stored: {problem}")
        now = clock()
        scope: dict[str, Any] = {"pipeline": pipeline, "rule": rule, "tag": tag}
        silence = Silence(id=secrets.token_hex(4), reason=reason, author=author, start=now, end=now + duration, **scope)
        old = {each.id for each in self.read(with_ended=True) if each.end < now - _KEPT_FOR}
        self._write({silence.id: silence} | {key: None for key in self._keys.copy() if key.partition("/")[0] in old})
        return silence

    def end(self, silence_id: str, author: str) -> Silence:
        """Returns it as it is now. One that has already ended stays as it was."""
        _check_text("author", author)
        known = {each.id: each for each in self.read(with_ended=True)}
        if not (silence := known.get(silence_id)):
            hint = did_you_mean(silence_id, known) or "; `rulestream silence list` shows the ids"
            raise SetupError(f"there is no silence {silence_id}{hint}")
        if silence.is_active():
            silence = msgspec.structs.replace(silence, end=clock(), ended_by=author)
            self._write({silence.id: silence})
        return silence

    def read(self, *, with_ended: bool = False) -> list[Silence]:
        """Returns the silences, oldest first. Those that have ended are kept for at least 30 days."""
        self.catch_up()
        return [each for each in self.known() if with_ended or each.is_active()]

    def muted(self, silence_id: str) -> dict[str, Counter[str]]:
        """Returns what it has muted, by pair and then by rule, as of the latest `read`."""
        pairs = [pair for each, pair in self._tallies.copy() if each == silence_id]
        return {
            pair: sum((Counter(tally.counts) for tally in self.tallies(silence_id, pair).values()), Counter())
            for pair in sorted(pairs)
        }

    def most_muted(self, silence_id: str) -> int:
        """Returns the highest count of any pair. Their sum would count a violation once for each channel."""
        return max((counts.total() for counts in self.muted(silence_id).values()), default=0)

    def prepare(self) -> str | None:
        """Creates the topic if needed. Returns why it cannot be used, if it cannot."""
        return self.cluster.why_unusable(self.topic, SILENCES_SPEC, "Read", "Write")

    # For the alert service

    def known(self) -> list[Silence]:
        """Like `read(with_ended=True)`, but makes no request."""
        return sorted(self._silences.copy().values(), key=lambda each: (each.start, each.id))

    def tallies(self, silence_id: str, pair: str) -> dict[Partition, Tally]:
        return self._tallies.get((silence_id, pair), {}).copy()

    def save_tallies(self, pair: str, tallies: Mapping[tuple[str, Partition], Tally]) -> None:
        self._write({f"{each}/{pair}/{topic}/{number}": tally for (each, (topic, number)), tally in tallies.items()})

    def is_closed(self, silence_id: str, pair: str) -> bool:
        return f"{silence_id}/{pair}" in self._keys

    def mark_closed(self, silence_id: str, pair: str) -> None:
        self._write({f"{silence_id}/{pair}": {"format": 1}})

    def _write(self, values: Mapping[str, object]) -> None:
        records = [
            (key.encode(), None if value is None else msgspec.json.encode(value)) for key, value in values.items()
        ]
        self.cluster.publisher.publish_all(self.topic, records)

    def _clear(self) -> None:
        self._keys: set[str] = set()
        self._silences: dict[str, Silence] = {}
        self._tallies: dict[tuple[str, str], dict[Partition, Tally]] = {}

    def _apply(self, message: Any) -> None:
        key, value = (message.key() or b"").decode(errors="replace"), message.value()
        (self._keys.add if value else self._keys.discard)(key)
        try:
            match key.split("/"):
                case [silence_id] if value:
                    self._silences[silence_id] = msgspec.json.decode(value, type=Silence)
                case [silence_id]:
                    self._silences.pop(silence_id, None)
                case [silence_id, pair, topic, number] if value:
                    tally = msgspec.json.decode(value, type=Tally)
                    self._tallies.setdefault((silence_id, pair), {})[topic, int(number)] = tally
                case [silence_id, pair, _, _]:
                    self._tallies.pop((silence_id, pair), None)
        except ValueError:
            log.warning("%s holds a record that this release cannot read, which is ignored", self.topic)


def silence_warnings(settings: Settings, silence: Silence) -> Iterator[str]:
    """Yields a warning if no rule set has its rule or its tag. It reads the rule files, so load the plug-ins first."""
    pipelines = [each for each in settings.pipelines if silence.pipeline in (None, each.name)]
    try:
        yield from unknown_rules(silence.scope, pipelines)
    except SetupError as error:
        yield f"the names are not checked, since the rules do not load: {error}"


def _check_text(name: str, text: str | None) -> None:
    # An empty name, as from a variable that is not set, must not widen a silence.
    if text is not None and not (text.strip() and text.isprintable() and len(text) <= _LONGEST_TEXT):
        raise SetupError(f"a silence's {name} is one line of 1 to {_LONGEST_TEXT} characters")

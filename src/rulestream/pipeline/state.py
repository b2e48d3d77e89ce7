"""Ties a pipeline to one state store, by a claim in Kafka, and keeps that store's size down."""

import json
import time
from collections.abc import Callable, Iterable

from rulestream.errors import SetupError
from rulestream.kafka.cluster import Cluster, TopicSpec
from rulestream.kafka.reader import TopicReader
from rulestream.settings.model import Settings
from rulestream.state import expiry
from rulestream.state.database import LOST_STATE_REMEDY, DatabaseStore
from rulestream.state.trackers import Tracker

STATE_SPEC = TopicSpec(1, config={"cleanup.policy": "compact"})
_MAINTENANCE_SECONDS = 5


def store_of(settings: Settings, pipeline: str, *, read_only: bool = False) -> DatabaseStore:
    """Makes no connection yet."""
    return DatabaseStore(settings.state, f"{settings.name}/{pipeline}", read_only=read_only)


class StateClaims:
    """The topic `<name>.state` says which store a pipeline uses. Of two claims made at once, the first holds."""

    def __init__(self, cluster: Cluster, store: DatabaseStore) -> None:
        self._cluster, self._store, self._topic = cluster, store, cluster.settings.state_topic

    def read(self) -> dict[str, str]:
        """Returns each claimed store's id and description, the one that holds first."""
        claims: dict[str, str] = {}
        if self._cluster.partitions(self._topic):
            with TopicReader(self._cluster, self._topic) as reader:
                for message in reader.read_to_end():
                    pipeline, _, store_id = (message.key() or b"").decode(errors="replace").rpartition("/")
                    if pipeline == self._store.pipeline and message.value():
                        claims[store_id] = json.loads(message.value())["store"]
                    elif pipeline == self._store.pipeline:
                        claims.pop(store_id, None)
        return claims

    def check(self) -> str | None:
        """Returns the claimed store's id, or None if there is no claim yet. Raises SetupError if it is not ours."""
        for store_id, description in self.read().items():
            if (found := self._store.find()) != store_id:
                here = f"{self._store.connection.name} has {'other' if found else 'no'} state for it"
                raise SetupError(
                    f"{self._store.pipeline} keeps its state in {description}, but {here}; {LOST_STATE_REMEDY}"
                )
            return store_id
        return None

    def claim(self) -> str:
        """Like `check`, but creates the store and claims it if there is no claim yet."""
        if store_id := self.check():
            return store_id
        self._cluster.ensure_internal({self._topic: STATE_SPEC})
        store_id = self._store.create()
        claim = json.dumps({"format": 1, "store": self._store.connection.description}).encode()
        self._cluster.publisher.publish(self._topic, self._key(store_id), claim)
        if next(iter(self.read()), store_id) != store_id:
            self.withdraw([store_id])
        return self.check() or store_id

    def withdraw(self, store_ids: Iterable[str]) -> None:
        self._cluster.publisher.publish_all(self._topic, [(self._key(each), None) for each in store_ids])

    def _key(self, store_id: str) -> bytes:
        return f"{self._store.pipeline}/{store_id}".encode()


class PipelineState:
    """The store of one version of a pipeline's rules. Its methods raise OutageError or SetupError."""

    def __init__(self, settings: Settings, pipeline: str, *, read_only: bool = False) -> None:
        self.store = store_of(settings, pipeline, read_only=read_only)
        self._read_only = read_only
        self._maintenance_due = 0.0

    def open(self, cluster: Cluster, trackers: list[Tracker]) -> bool:
        """Returns False if it is read-only, and the pipeline has no state yet."""
        claims = StateClaims(cluster, self.store)
        if store_id := claims.check() if self._read_only else claims.claim():
            self.store.open(store_id, trackers)
        return bool(store_id)

    def maintain(self, set_size: Callable[[str, int], None]) -> None:
        """Call it between batches."""
        if time.monotonic() > self._maintenance_due:
            self._maintenance_due = time.monotonic() + _MAINTENANCE_SECONDS
            if expiry.remove_expired(self.store):
                self._maintenance_due = time.monotonic() + _MAINTENANCE_SECONDS / 10
            for name, definition, size in expiry.sizes(self.store):
                if definition in self.store.trackers:
                    set_size(name, size)

    def close(self) -> None:
        self.store.connection.close()

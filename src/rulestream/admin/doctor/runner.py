"""Runs all checks concurrently, so that unresponsive servers cost one timeout in total."""

import threading
from collections.abc import Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import TYPE_CHECKING

from rulestream.admin.doctor import kafka
from rulestream.admin.doctor.deployment import Deployment
from rulestream.admin.doctor.diagnosis import Diagnosis, guarded, ok, outage_hint, problem, warning
from rulestream.admin.doctor.registry import check_registry
from rulestream.admin.doctor.topics import check_topics
from rulestream.admin.offsets import mart_owners
from rulestream.alerts.direct import check_channels
from rulestream.alerts.settings import unknown_names
from rulestream.errors import OutageError
from rulestream.kafka.cluster import Cluster
from rulestream.pipeline.state import StateClaims, store_of
from rulestream.settings.model import Settings

if TYPE_CHECKING:
    from rulestream.databases.database import Database
    from rulestream.mart.database import Mart

_TIMEOUT_SECONDS = 60
_DATABASE_TIMEOUT_SECONDS = 15


class Doctor:
    def __init__(self, deployment: Deployment) -> None:
        """Starts to connect to Kafka."""
        self._deployment = deployment
        self._connection: Future[Cluster] | None = None
        if deployment.settings and deployment.settings.kafka:
            self._connection = ThreadPoolExecutor(1).submit(kafka.connect, deployment.settings)

    def diagnoses(self) -> Iterator[Diagnosis]:
        """Always in the same order, and each as soon as it is known."""
        deployment = self._deployment
        threads = [_CheckThread("settings", self._files())]
        if deployment.settings and self._connection:
            threads.append(_CheckThread("kafka", self._kafka(deployment.settings, self._connection)))
        if deployment.registry:
            threads.append(_CheckThread("registry", self._registry()))
        if deployment.mart:
            threads.append(_CheckThread("mart", self._mart(deployment.mart)))
        for each in deployment.databases or ():
            threads.append(_CheckThread(f"database {each.name}", _database(each), _DATABASE_TIMEOUT_SECONDS))
        if deployment.alerts:
            threads.append(_CheckThread("alerts", self._channels()))
        for thread in threads:
            yield from thread

    @property
    def _cluster(self) -> Cluster | None:
        """None if it cannot be asked about topics, which the Kafka checks report."""
        if not self._connection or self._connection.exception():
            return None
        cluster = self._connection.result()
        return cluster if cluster.has_admin_api else None

    def _files(self) -> Iterator[Diagnosis]:
        deployment, file = self._deployment, self._deployment.file()
        yield ok("settings", f"{deployment.path} can be read")
        yield from deployment.errors
        needs_kafka = file.has("pipelines") or deployment.watches or deployment.event_topics
        if needs_kafka and not self._connection and not deployment.unexpanded:
            yield problem("kafka", "pipelines, watches and events need it; add kafka: {bootstrap.servers: HOST:PORT}")
        if deployment.watches and not file.has("mart"):
            yield problem("profiles", "watches need the section mart; add mart: {url: sqlite:///quality.db}")
        for name, loaded in deployment.loaded_rulesets.items():
            if loaded.versions:
                yield ok(f"pipeline {name}", f"its rules load: {', '.join(loaded.versions)}")
            else:
                yield warning(f"pipeline {name}", "no file fits its `ruleset`, so all records pass through unchecked")
        if deployment.checks:
            yield ok("checks", f"they load; groups: {len(deployment.checks.groups)}")
        if deployment.monitors:
            yield ok("monitors", "their settings load")
        if deployment.has_console:
            yield ok("console", "its settings load")
        if deployment.settings:
            yield from (warning("alerts", each) for each in unknown_names(deployment.routes, deployment.settings))

    def _kafka(self, settings: Settings, connection: Future[Cluster]) -> Iterator[Diagnosis]:
        deployment, cluster = self._deployment, self._cluster
        brokers = cluster.brokers if cluster else 1
        yield from guarded("file descriptors", kafka.check_descriptors(deployment, settings, brokers))
        yield from kafka.check_login(connection.result(), settings)
        if cluster:
            threads = [
                _CheckThread("topics", _with_broker_hint(check_topics(cluster, deployment))),
                _CheckThread("transactions", kafka.check_transactions(cluster)),
                _CheckThread("consumer groups", _with_broker_hint(kafka.check_groups(cluster, deployment))),
            ]
            stateful = [name for name, loaded in deployment.loaded_rulesets.items() if loaded.state]
            threads += [_CheckThread(f"state of {name}", _state(cluster, name)) for name in stateful]
            for thread in threads:
                yield from thread

    def _registry(self) -> Iterator[Diagnosis]:
        assert self._deployment.registry
        topics: list[str] = []
        with suppress(OutageError):  # Kafka's own lines report it
            topics = cluster.topic_names() if (cluster := self._cluster) else []
        try:
            yield from check_registry(self._deployment, self._deployment.registry, topics)
        except OutageError as error:
            hint = "" if "; check " in str(error) else "; check that it is up, and registry.url and registry.ca_file"
            yield problem("registry", f"{error}{hint}")

    def _mart(self, mart: "Mart") -> Iterator[Diagnosis]:
        from rulestream.admin.doctor.mart import check_mart

        deployment = self._deployment
        with outage_hint("it is up, and mart.url"), mart:
            is_current = yield from check_mart(mart)
        # Reading its positions would migrate a mart that is not current.
        if is_current and deployment.has_loader and (cluster := self._cluster):
            owners = mart_owners(cluster, deployment.file(without=() if deployment.watches else ["profiles"]))
            yield from kafka.check_offsets(cluster, owners)

    def _channels(self) -> Iterator[Diagnosis]:
        for name, error in check_channels(self._deployment.file()):
            subject = f"channel {name}"
            if error:
                yield problem(subject, error if "; " in error else f"{error}; check that it is up, and its settings")
            else:
                yield ok(subject, "it answers; `rulestream alert --test` sends a sample")


def _database(database: "Database") -> Iterator[Diagnosis]:
    with outage_hint("it is up, and its url and password under databases"):
        if database.dialect == "cassandra":
            from rulestream.profiles.sources.tables import source_for

            tables: Sized = source_for(database).tables(())
        else:
            tables = database.tables()
    yield ok(f"database {database.name}", f"connected to {database.shown_url}; tables and views: {len(tables)}")


def _state(cluster: Cluster, pipeline: str) -> Iterator[Diagnosis]:
    store = store_of(cluster.settings, pipeline, read_only=True)
    with outage_hint("it is up, and state.url"):
        is_claimed = StateClaims(cluster, store).check()
        store.find()
    yield ok(f"state of {pipeline}", f"{'it is' if is_claimed else 'it will start empty'} in {store.connection.name}")


def _with_broker_hint(diagnoses: Iterable[Diagnosis]) -> Iterator[Diagnosis]:
    """The cluster has answered once, but perhaps from the only broker that is reachable."""
    with outage_hint("every broker is up, and reachable at its advertised address"):
        yield from diagnoses


class _CheckThread:
    """Runs checks in a thread that starts at once, and is abandoned if it yields nothing for `seconds`."""

    def __init__(self, subject: str, diagnoses: Iterable[Diagnosis], seconds: float = _TIMEOUT_SECONDS) -> None:
        self._subject = subject
        self._seconds = seconds
        self._queue: SimpleQueue[Diagnosis | None] = SimpleQueue()
        self._last_result_at = monotonic()
        threading.Thread(target=self._run, args=(diagnoses,), daemon=True).start()

    def __iter__(self) -> Iterator[Diagnosis]:
        try:
            while diagnosis := self._queue.get(timeout=max(0, self._last_result_at + self._seconds - monotonic())):
                yield diagnosis
        except Empty:
            yield problem(self._subject, f"no answer in {self._seconds:g} s; check the server and its address")

    def _run(self, diagnoses: Iterable[Diagnosis]) -> None:
        for diagnosis in guarded(self._subject, diagnoses):
            self._last_result_at = monotonic()
            self._queue.put(diagnosis)
        self._queue.put(None)

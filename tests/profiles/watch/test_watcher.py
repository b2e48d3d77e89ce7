import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from prometheus_client import CollectorRegistry

from rulestream.errors import OutageError, SetupError
from rulestream.findings.outbox import Outbox
from rulestream.kafka.clients import embedded_broker
from rulestream.kafka.cluster import Cluster as KafkaCluster
from rulestream.mart.database import Mart
from rulestream.profiles.learning import learn
from rulestream.profiles.sources.opening import SourceOptions, open_source
from rulestream.profiles.storage import serialize_profiles
from rulestream.profiles.watch.settings import watch_settings
from rulestream.profiles.watch.store import ReferenceStore, WatchHistory, WatchProgress, stored_profile, watched
from rulestream.profiles.watch.watcher import WatchContext, Watcher, WatchMetrics
from rulestream.runtime.service import Signals
from rulestream.settings.file import SettingsFile
from tests.profiles.support import exact, learned, orders, refined, write_profile
from tests.support.cluster import Cluster, Record
from tests.support.command import write_yaml
from tests.support.waiting import wait_until

MONDAY = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp() * 1000)
DAY = 86_400_000


def timed(count, start, milliseconds=1000, base=MONDAY, **fixed):
    """Each status has its own partition, as it would if it were the key."""
    return [
        Record(order, partition=["paid", "open", "void"].index(order["status"]), timestamp=base + n * milliseconds)
        for n, order in enumerate(orders(count, seed=start, start=start, **fixed), start)
    ]


@pytest.mark.parametrize("watch", ["postgresql"], indirect=True)
def test_it_learns_then_tells_once_what_moved_and_counts_each_record_once_across_restarts(watch):
    watch.settle()
    watch.run(timed(150, 0))
    watch.run(timed(650, 150))
    assert [(each.records, each.deviates) for each in watch.windows()] == [(200, False)] * 2

    watch.run([*timed(100, 800), Record(b"{", partition=0, timestamp=MONDAY + 899_500), *timed(400, 900, total=5)])
    assert [each.deviates for each in watch.windows()] == [False, False, False, True, True]
    assert sum(each.unreadable for each in watch.windows()) == 1
    [finding] = watch.findings(at_least=1)
    assert (finding["kind"], finding["name"], finding["status"]) == ("profile", "orders", "WARN")
    assert "total: it is stuck at one value" in finding["message"]
    assert {each["field"] for each in finding["details"]["deviations"]} == {"total"}

    with watch.mart.reading() as connection:
        history = WatchHistory(connection, "orders")
        assert [each.figures["minimum"] for each in history.of_field("id")] == [300, 500, 700, 900, 1100]
        *_, healthy, _, stuck = history.of_field("total")
        assert healthy.checks["mean"].low < healthy.checks["mean"].value < healthy.checks["mean"].high
        below, *classes = history.side_by_side("total", stuck)
        assert (below.usual, below.now, sum(each.usual for each in classes)) == (0, 1, pytest.approx(1))
        assert history.side_by_side("status", history.of_field("status")[0])[0].label == "paid"
        [entry] = watched(connection)
        assert entry.scores["total"] < entry.conformance < 1


def test_each_weekday_has_its_own_reference_and_windows_go_by_time(watch):
    watch.settle(by="weekday", timezone="Asia/Tokyo", window="1m", learn="1h")
    days = [(0, "x"), (1, None), (7, "x"), (8, None), (14, None)]
    watch.run([each for day, note in days for each in timed(120, 0, base=MONDAY + day * DAY, note=note)])
    seen = [(each.season, each.records, each.deviates) for each in watch.windows()]
    assert seen == [("Monday", 60, False)] * 2 + [("Tuesday", 60, False)] * 2 + [("Monday", 60, True)] * 2


def test_a_reference_from_a_file_is_refined_and_relearned_as_new_versions(watch, tmp_path):
    write_profile(tmp_path / "orders.json", learned(exact(orders(500))))
    watch.settle(reference="orders.json")
    watch.run(timed(200, 0, gift=None))
    with watch.mart.writing() as connection:
        references = ReferenceStore(connection, "orders")
        first = references.latest()
        edit = serialize_profiles([refined(stored_profile(connection, first.definition_id), "gift", role="ignored")])
        references.refine(first, edit, "steward")
        with pytest.raises(SetupError, match="version 2 has been saved in the meantime"):
            references.refine(first, edit, "other")
    watch.run(timed(200, 200, gift=None))
    with watch.mart.writing() as connection:
        ReferenceStore(connection, "orders").relearn("steward")
    watch.run(timed(500, 400, note=None))
    assert [each.deviates for each in watch.windows()] == [True, False, False]
    with watch.mart.reading() as connection:
        origins = [each.origin for each in ReferenceStore(connection, "orders").versions()]
    assert origins == ["learned", "relearn", "refined", "file"]


def test_what_the_topics_rule_set_calls_sensitive_is_nowhere(watch, tmp_path):
    write_yaml(tmp_path / "rules.yaml", {"ruleset": "orders", "sensitive": ["customer"], "stages": []})
    pipeline = {"name": "orders", "input": "raw", "output": watch.topic, "ruleset": "rules.yaml"}
    watch.settle({"pipelines": [pipeline]}, sensitive=["code"])
    watch.run([*timed(300, 0), *timed(200, 300, customer={"email": "secret@example.com", "age": 987654321})])
    [finding] = watch.findings(at_least=1)
    assert "customer.age: it is stuck at one value" in finding["message"]
    [from_topic] = learn(open_source(f"topic:{watch.topic}", SourceOptions(print, watch.path)), (), None, frozenset())
    assert (from_topic.records, from_topic.fields["customer.age"].mean) == (500, "***")
    stored = "\n".join(sqlite3.connect(tmp_path / "quality.db").iterdump())
    assert not [word for word in ("example.com", "987654321", "AW000") if word in stored + json.dumps(finding)]


def test_a_topic_that_turns_unreadable_is_a_finding(watch):
    watch.settle()
    watch.run([*timed(300, 0), *[b"<order/>"] * 200])
    assert "100% of the records are unreadable" in watch.findings(at_least=1)[0]["message"]


def test_of_two_watchers_only_one_stores_a_window(tmp_path):
    with Mart("sqlite:///quality.db", tmp_path) as mart, mart.writing() as connection:
        first, second = (WatchProgress.load(connection, "orders", "topic") for _ in range(2))
        first.claim_next_window(connection)
        first.store(connection)
        with pytest.raises(OutageError, match="another process"):
            second.claim_next_window(connection)


def test_a_topic_that_is_not_there_is_named(watch):
    watch.settle(topic="nowhere")
    with pytest.raises(SetupError, match="there is no topic nowhere"):
        watch.run([])


def test_it_runs_on_the_embedded_broker_and_exports_its_statistics(tmp_path, start):
    with embedded_broker() as address:
        settings = {
            "name": "demo",
            "kafka": {"bootstrap.servers": address},
            "guarantee": "at_least_once",
            "create_topics": False,
            "http": {"port": 0},
            "mart": {"url": "sqlite:///quality.db"},
            "profiles": {"watch": [{"name": "orders", "topic": "orders", "window": 200, "learn": 300}]},
        }
        cluster = Cluster(address)
        cluster.publish("orders", timed(300, 0))
        running = start("profile", "watch", write_yaml(tmp_path / "settings.yaml", settings))
        running.wait_for_log("learned a reference")
        cluster.publish("orders", timed(200, 300, total=5.5))
        assert "total: it is stuck at one value" in cluster.read("demo.findings", at_least=1)[0].json["message"]
        assert running.metric("rulestream_profile_windows_total", result="deviates") == 1
        assert running.metric("rulestream_profile_statistic", field="total", statistic="mean") == 5.5
        assert running.metric("rulestream_profile_bound", field="total", statistic="mean", side="low") > 90
        assert running.stop() == 0


def test_a_reference_that_is_saved_during_learning_judges_the_records_so_far(watch):
    watch.settle()
    watch.kafka.publish(watch.topic, timed(250, 0))
    file = SettingsFile(watch.path)
    context = WatchContext(
        KafkaCluster(file.settings),
        watch.mart,
        Outbox.of(file, watch.mart),
        WatchMetrics(CollectorRegistry()),
        Signals(),
    )
    with closing(Watcher(watch_settings(file)[0], context)) as watcher:
        wait_until(lambda: watcher.run_once() and watcher.is_idle(0))
        with watch.mart.writing() as connection:
            saved = ReferenceStore(connection, "orders").add("", learned(exact(orders(300))), "refined")
        [window] = wait_until(lambda: watcher.run_once() and watch.windows())
    assert (window.definition_id, window.records) == (saved.definition_id, 200)


def test_relearning_keeps_what_a_person_set_and_never_replaces_a_version_saved_meanwhile(tmp_path):
    profile = learned(exact(orders(100)))
    edited = refined(refined(profile, "gift", role="ignored"), "total", limits={"max": 900}, ignore=["mean"])
    with Mart("sqlite:///quality.db", tmp_path) as mart, mart.writing() as connection:
        references = ReferenceStore(connection, "orders")
        references.add("", edited, "refined")
        references.relearn("steward")
        new = stored_profile(connection, references.add_learned("", learned(exact(orders(200)))).definition_id)
        total = new.fields["total"]
        assert (new.records, new.fields["gift"].role, total.limits.max, total.ignore) == (200, "ignored", 900, ["mean"])

        [request] = references.relearn("steward")
        saved = references.refine(request, serialize_profiles([profile]), "steward")
        assert (references.add_learned("", new), references.latest()) == (None, saved)

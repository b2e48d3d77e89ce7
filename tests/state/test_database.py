"""The store in SQLite and in PostgreSQL."""

import shutil
from pathlib import Path
from random import Random

import pytest

from rulestream.engine.engine import Engine
from rulestream.errors import OutageError, SetupError
from rulestream.state import expiry
from tests.state.support import HOUR, NOW, Place, change, entries, last_statuses, message, numbered
from tests.tools.support import ruleset

ONCE = "- {name: r, field: id, unique: true}"
HOURLY = "- {name: r, field: id, unique: {within: 1h}}"
EVERYTHING = """
    - {name: link, field: seen, set: "text([previous('last'), previous('window'), recent('window')])"}
    - {name: owned, field: v, unique: true}
    - {name: timed, field: v, unique: {owner: n % 3, within: 1h}}
    - {name: once, unique: {of: [v, n % 5], owner: 'null', within: 1h}}
"""
HISTORIES = "history: {last: {per: _key, keep: [n]}, window: {per: v, keep: [n], within: 1h}}"


def random_changes(random, count):
    for n in range(count):
        row, at = {"n": n, "v": random.choice([None, *"abc"])}, NOW + random.randrange(4 * HOUR)
        yield change(random.choice("cuuud"), row, random.randrange(6), at)


def sizes(store):
    return [size for _, _, size in expiry.sizes(store)]


def everything_stored(store):
    with store.connection.transaction(read_only=True):
        tables = ("pipelines", "trackers", "entries", "answers", "sources")
        return repr([store.connection.execute(f"SELECT * FROM ${table}").fetchall() for table in tables])


@pytest.mark.parametrize("sensitive", ["", "\nsensitive: [v]"])
def test_any_batches_and_replays_by_two_workers_give_what_one_pass_in_memory_gives(place, sensitive):
    random = Random(1)
    records = numbered(random_changes(random, 400))
    expected = [each.value for each in Engine(ruleset(EVERYTHING, HISTORIES + sensitive)).process(records)]
    workers, done = [place.engine(EVERYTHING, HISTORIES + sensitive) for _ in range(2)], 0
    while done < len(records):
        start = max(0, done - random.choice([0, 0, 3, 40]))
        end = start + random.randint(1, 30)
        assert [each.value for each in random.choice(workers).process(records[start:end])] == expected[start:end]
        done = max(done, end)


def test_the_same_offset_of_a_recreated_topic_is_another_record(place):
    engine, records = place.engine(ONCE), numbered([{"id": 1}])
    assert [last_statuses(engine.process(records, source_id=each)) for each in "AAB"] == ["PASS", "PASS", "FAIL"]


def test_a_record_that_changed_rules_give_another_value_is_asked_about_anew(place):
    records = numbered([{"id": "a"}, {"id": "A"}])
    assert last_statuses(place.engine(ONCE).process(records)) == "PASS PASS"
    assert last_statuses(place.engine(ONCE).process(numbered([{"id": "a"}, {"id": "a"}]))) == "PASS FAIL"


def test_the_store_is_asked_once_for_a_batch(place, monkeypatch):
    engine, calls = place.engine(EVERYTHING, HISTORIES), []
    answer = engine.state.answer
    monkeypatch.setattr("rulestream.engine.rounds._GATHERING_SECONDS", 60)
    monkeypatch.setattr(engine.state, "answer", lambda *arguments: calls.append(answer(*arguments)))
    list(engine.process(numbered(random_changes(Random(1), 100))))
    assert len(calls) == 1


def test_a_read_only_store_answers_as_it_did_or_would_and_stores_nothing(place):
    records = numbered([{"id": 1}, {"id": 1}, {"id": 2}, {"id": 1}])
    list((engine := place.engine(ONCE)).process(records[:2]))
    before = everything_stored(engine.state)
    assert last_statuses(place.engine(ONCE, read_only=True).process(records)) == "PASS FAIL PASS FAIL"
    assert everything_stored(engine.state) == before


def test_rows_expire_by_the_slowest_partitions_time_and_a_record_that_needed_them_is_skipped(place):
    engine = place.engine(HOURLY)

    def after_an_hour(*records):
        statuses = last_statuses(engine.process(records))
        for _ in range(2):
            place.seconds += 3600
            expiry.remove_expired(engine.state)
        return statuses, *sizes(engine.state)

    def at(hours, key, offset, partition=0):
        return message({"id": key}, at=NOW + (hours - 100) * HOUR, offset=offset, partition=partition)

    assert after_an_hour(at(0, 1, 0), at(50, 2, 0, partition=1)) == ("PASS PASS", 2)
    assert after_an_hour(at(0, 1, 1), at(49, 3, 2)) == ("FAIL PASS", 2)
    assert after_an_hour(at(0, 1, 3), at(48, 4, 4), at(47, 3, 5)) == ("unavailable PASS FAIL", 3)


def test_answers_are_kept_for_the_replay_period_and_the_last_hour_of_them_for_ever(place):
    engine, records = place.engine(ONCE), numbered([{"id": 1}, {"id": 2}, {"id": 1}])
    for record in records:
        list(engine.process([record]))
        place.seconds += 5 * 86_400
    for _ in range(2):
        expiry.remove_expired(engine.state)
        assert last_statuses(engine.process(records)) == "unavailable unavailable FAIL"
        place.seconds += 1000 * 86_400


def test_a_changed_definition_starts_empty_and_the_old_one_stays_for_the_replay_period(place, caplog):
    def status(rules, offset):
        engine = place.engine(rules)
        expiry.remove_expired(engine.state)
        return last_statuses(engine.process(numbered([{"id": 1}], offset)))

    other = "- {name: r, unique: {of: text(id)}}"
    assert [status(rules, offset) for offset, rules in enumerate([ONCE, other, ONCE])] == ["PASS", "PASS", "FAIL"]
    assert caplog.text.count("the definition of test/r has changed, so it starts empty") == 1
    place.seconds += 8 * 86_400
    assert (status(ONCE, 3), sizes(place.stores[-1]), status(other, 4)) == ("FAIL", [1], "PASS")


def test_another_length_of_the_window_keeps_the_entries(place, caplog):
    list(place.engine(HOURLY).process([message({"id": 1})]))
    later = message({"id": 1}, at=NOW + 2 * HOUR, offset=1)
    assert last_statuses(place.engine(HOURLY.replace("1h", "3h")).process([later])) == "FAIL"
    assert "`within` of test/r has changed" in caplog.text


def test_no_key_and_no_sensitive_value_is_stored_in_clear(place):
    rules = "- {name: r, test: \"previous('h').email == email\"}\n- {name: u, field: name, unique: true}"
    head = "history: {h: {per: name, keep: [email]}}"
    records = numbered([{"name": "KEY-MARK", "email": "VALUE-MARK"}] * 2)
    engine = place.engine(rules, f"{head}\nsensitive: [email]")
    assert entries(list(engine.process(records))[1])[0]["status"] == "PASS"
    assert "MARK" not in everything_stored(engine.state)
    assert (place.folder / "test.state.key").stat().st_mode & 0o077 == 0
    with pytest.raises(SetupError, match="written with another secret"):
        place.engine(rules, f"{head}\nsensitive: [email]", secret="s" * 16)

    list(place.engine(rules, head).process(records))
    assert ("VALUE-MARK" in (stored := everything_stored(engine.state)), "KEY-MARK" in stored) == (True, False)


def test_a_store_that_is_emptied_under_a_running_pipeline_stops_it(place):
    engine = place.engine(ONCE)
    list(engine.process(numbered([{"id": 1}])))
    expiry.remove_all(other := place.store())
    assert everything_stored(other) == "[[], [], [], [], []]"
    other.create()
    with pytest.raises(SetupError, match="has gone from"):
        list(engine.process(numbered([{"id": 1}], 1)))


def test_a_failed_transaction_is_an_outage_and_leaves_nothing(place, monkeypatch):
    engine, records = place.engine(ONCE), numbered([{"id": 1}, {"id": 1}])
    with monkeypatch.context() as patch:
        patch.setattr(
            engine.state, "_store_answers", lambda *_: engine.state.connection.execute("SELECT nothing_at_all")
        )
        with pytest.raises(OutageError, match="cannot use the state in"):
            list(engine.process(records))
    assert last_statuses(engine.process(records)) == "PASS FAIL"


def test_format_1_still_opens(tmp_path):
    """The file was made from `format_1_records`, with this test's rules. Never make it again."""
    for file in Path(__file__).with_name("stored").iterdir():
        shutil.copy(file, tmp_path)
    head, records = f"{HISTORIES}\nsensitive: [v]", format_1_records()
    engine = Place("sqlite:///format-1.sqlite", tmp_path).engine(EVERYTHING, head, secret="not a real secret")
    expected = [each.value for each in Engine(ruleset(EVERYTHING, head)).process(records)]
    assert [each.value for each in engine.process(records[40:])] == expected[40:]


def format_1_records():
    """The stored file has had the first 50."""
    return numbered(random_changes(Random(2), 80))

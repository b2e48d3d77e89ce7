"""Rules with state in `run`, `redrive`, `explain`, `doctor` and `state`."""

import pytest

from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.tools.support import call

RULES = """\
ruleset: orders
history:
  by-card: {per: card, keep: [n], within: 1h}
stages:
  - rules:
      - {name: once, field: id, unique: true}
      - {name: rate, test: "len(recent('by-card')) < 3"}
      - {name: quantity, field: qty, test: qty > 0}
"""


@pytest.fixture
def shop(shop):
    shop.rules.write_text(RULES)
    return shop


def order(n, id_=None, qty=1):
    return Record({"n": n, "id": id_ or f"id-{n}", "card": "A", "qty": qty}, f"key-{n}")


def statuses(records):
    return [" ".join(entry["status"] for entry in record.json["_quality"]["results"]) for record in records]


def test_state_outlasts_a_restart_and_a_replay_and_explain_shows_what_a_record_saw(shop):
    shop.publish([order(0), order(1)])
    shop.run()
    shop.publish([order(2, "id-0"), order(3)])
    shop.run()
    assert rulestream("offsets", "reset", shop.file, "--reader", "orders", "--to", "earliest").returncode == 0
    shop.run()
    assert statuses(shop.outputs()) == ["PASS PASS PASS", "PASS PASS PASS", "FAIL PASS PASS", "PASS FAIL PASS"] * 2

    explained = call("explain", shop.rules, f"{shop.raw}/0/2", "--config", shop.file)[1]
    assert f"message: duplicate of {shop.raw}/0/0" in explained
    assert 'recent: 2 entries entry: {"n":0} entry: {"n":1} ' in " ".join(explained.split())
    assert (
        call("state", "show", shop.file)[1].splitlines()[1:]
        == ["  orders/by-card: 1 key", "  orders/once: 3 keys"][::-1]
    )


def test_a_lost_or_different_store_is_rejected_until_it_is_reset(shop):
    shop.publish([order(0)])
    shop.run()
    shop.settings["state"] = {"url": "sqlite:///other.db"}
    shop.publish([order(1, "id-0")])
    for message in (shop.run(status=2), rulestream("doctor", shop.file).stdout):
        assert f"{shop.name}.state.db on " in message
        assert "rulestream state reset" in message
    assert not (shop.folder / "other.db").exists()
    assert call("state", "reset", shop.file, "--pipeline", "orders")[0] == 0
    shop.run()
    assert statuses(shop.outputs()) == ["PASS PASS PASS"] * 2

    del shop.settings["state"]
    assert "has other state for it" in shop.run(status=2)


def test_redrive_does_not_count_a_record_against_itself(shop):
    shop.pipeline["quarantine"] = f"{shop.name}.held"
    shop.publish([order(0), order(1), order(2, qty=0), order(3, "id-0")])
    shop.run()
    shop.rules.write_text(RULES.replace("qty > 0", "qty >= 0").replace("< 3", "!= 4"))
    rulestream("redrive", shop.file)
    assert [record.json["n"] for record in shop.outputs()] == [0, 1, 2]


def test_a_database_outage_pauses_the_pipeline_and_loses_nothing(shop, start, postgres):
    database = postgres.create_database()
    shop.settings["state"] = {"url": database.url}
    shop.publish([order(0)])
    running = start("run", shop.file)
    shop.outputs(1)
    with postgres.refusing(database):
        shop.publish([order(1, "id-0")])
        running.wait_for(lambda: running.metric("rulestream_paused_topics"), "the topic to pause")
    assert statuses(shop.outputs(2)) == ["PASS PASS PASS", "FAIL PASS PASS"]
    running.wait_for(lambda: running.metric("rulestream_state_keys") == 2, "the size of the state")
    assert "cannot use the state in the PostgreSQL database" in running.log
    assert database.password not in running.log

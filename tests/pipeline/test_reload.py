import signal
import time

import pytest

from rulestream.pipeline.rulesets import FileWatcher
from tests.support.shop import RULES, orders

WITH_LOOKUP = """\
ruleset: orders
lookups:
  names: {file: names.json}
stages:
  - name: augment
    rules:
      - name: name
        field: name
        set: lookup('names', 'a')
"""


def next_output(shop, record):
    count = len(shop.outputs())
    shop.publish([record])
    return shop.outputs(at_least=count + 1)[-1]


def wait_for_reloads(running, result, count):
    running.wait_for(lambda: running.metric("rulestream_reloads_total", result=result) == count, f"{count} {result}")


def test_a_bad_change_is_rejected_and_a_good_one_takes_effect(shop, start):
    shop.publish(orders(1))
    running = start("run", shop.file).wait_until_ready()
    old = shop.outputs(at_least=1)[0].header("rulestream.version")

    shop.rules.write_text(RULES.replace("qty > 0", "qty >"))
    assert "orders.yaml:8:" in running.wait_for_log("rejected")["message"]
    assert running.metric("rulestream_reload_refused") == running.metric("rulestream_ruleset_info", version=old) == 1
    assert next_output(shop, {"qty": 3}).header("rulestream.status") == "PASS"
    assert running.get("/readyz").status_code == 200

    shop.rules.write_text(RULES.replace("qty > 0", "qty > 5"))
    wait_for_reloads(running, "applied", 1)
    record = next_output(shop, {"qty": 3})
    new = record.header("rulestream.version")
    assert record.header("rulestream.status") == "FAIL"
    assert running.metric("rulestream_ruleset_info") == running.metric("rulestream_ruleset_info", version=new) == 1
    assert running.metric("rulestream_reload_refused") == 0
    assert running.metric("rulestream_reloads_total", result="refused") == 1
    assert [each.key.decode() for each in shop.kafka.read(f"{shop.name}.rulesets")] == [old, new]

    running.process.send_signal(signal.SIGHUP)
    running.wait_for_log("rules are unchanged")


def test_a_config_map_swap_of_a_lookup_file_takes_effect(shop, start):
    def mount(name):
        (shop.folder / name).mkdir()
        (shop.folder / name / "orders.yaml").write_text(WITH_LOOKUP)
        (shop.folder / name / "names.json").write_text(f'{{"a": "{name}"}}')
        (shop.folder / "..data_tmp").symlink_to(name)
        (shop.folder / "..data_tmp").replace(shop.folder / "..data")

    mount("old")
    shop.rules.unlink()
    for name in ("orders.yaml", "names.json"):
        (shop.folder / name).symlink_to(f"..data/{name}")
    shop.publish([])
    running = start("run", shop.file).wait_until_ready()
    assert next_output(shop, {}).json["name"] == "old"
    mount("new")
    wait_for_reloads(running, "applied", 1)
    assert next_output(shop, {}).json["name"] == "new"


def test_a_file_that_is_still_being_written_is_not_yet_a_change(tmp_path):
    file = tmp_path / "rules.yaml"
    file.write_text("old")
    watch = FileWatcher([file])
    looks = []
    for text in ("n", "ne", "new and whole", None, None):
        if text:
            file.write_text(text)
        looks.append(watch.has_changed())
    assert looks == [False, False, False, True, False]


@pytest.mark.parametrize(("reading_began", "is_a_change"), [(-10, True), (10, False)])
def test_a_lookup_file_written_while_the_rules_were_being_read_is_a_change(tmp_path, reading_began, is_a_change):
    file = tmp_path / "names.json"
    file.write_text("{}")
    watch = FileWatcher([])
    watch.add([file], time.time_ns() + reading_began * 10**9)
    assert [watch.has_changed() for _ in range(3)] == [False, is_a_change, False]


def test_a_table_follows_its_file_as_it_is_added_and_renamed(shop, start):
    def status_of(table):
        change = {"op": "c", "before": None, "after": {"qty": 0}, "source": {"table": table}}
        return next_output(shop, change).header("rulestream.status")

    (folder := shop.folder / "rules").mkdir()
    shop.pipeline["ruleset"] = "rules/{table}.yaml"
    shop.publish([])
    running = start("run", shop.file).wait_until_ready()
    assert status_of("orders") == "SKIP"
    (folder / "orders.yaml").write_text(RULES)
    wait_for_reloads(running, "applied", 1)
    assert status_of("orders") == "FAIL"
    (folder / "orders.yaml").rename(folder / "sales.yaml")
    wait_for_reloads(running, "applied", 2)
    assert (status_of("orders"), status_of("sales")) == ("SKIP", "FAIL")

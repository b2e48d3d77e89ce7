"""The manual's plug-ins in the services, as files and as an installed package."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.command import rulestream

RECORDS = [{"sku": "AB-1234"}, {"sku": "AB-12"}, {"sku": "nonsense"}]


@pytest.fixture
def orders(shop, manual):
    shutil.copy(manual / "orders.yaml", shop.rules)
    shop.publish(RECORDS)
    return shop


def statuses(shop):
    return [record.header("rulestream.status") for record in shop.outputs()]


def test_every_worker_loads_the_files_of_the_settings(orders):
    orders.settings["plugins"] = ["manual/shop.py"]
    orders.run("--workers", 2)
    assert statuses(orders) == ["PASS", "FAIL", "FAIL"]


def test_a_package_adds_a_function_and_a_channel(orders, manual, receiver, tmp_path, monkeypatch):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site", manual]
    subprocess.run(install, check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)

    (tmp_path / "numbers.jsonl").write_text('{"sku": 12}')
    linted = rulestream("lint", orders.rules, "--sample", tmp_path / "numbers.jsonl")
    assert "is_sku() needs text, and sku is a number" in linted.stdout

    orders.run()
    assert statuses(orders) == ["PASS", "FAIL", "FAIL"]

    orders.settings["alerts"] = {
        "channels": {"on-call": {"type": "sms", "url": receiver.url, "to": ["+4930901820"]}},
        "routes": [{"name": "short", "to": "on-call", "when": "is_sku(sku, digits=2)", "digest": "none"}],
    }
    assert rulestream("alert", orders.file, "--until-idle", 0.1).returncode == 0
    assert [each.json["text"] for each in receiver.calls] == [f"FAIL sku in orders: {orders.raw}/0/1"]


def test_a_broken_package_affects_only_rules_that_use_it(manual, tmp_path):
    (metadata := tmp_path / "broken-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[rulestream.functions]\nis_sku = absent:is_sku\n")
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = rulestream("validate", manual / "orders.yaml", stdin="{}", env=env)
    assert "the function is_sku cannot be loaded from absent:is_sku: ModuleNotFoundError" in done.stderr
    done = rulestream("validate", manual / "orders.yaml", "--plugin", manual / "shop.py", stdin="{}", env=env)
    assert done.returncode == 0

import json
import random
import runpy
from collections import Counter
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from ruamel.yaml import YAML

import rulestream
from tests.deploy.services import SERVICES, check_command, read_settings_as


@pytest.fixture(scope="module")
def services(tool):
    return json.loads(tool("docker-compose", "config", "--format", "json"))["services"]


@pytest.mark.parametrize("command", SERVICES)
def test_each_service_has_a_real_command_and_settings_that_load(services, command):
    service = services[command]
    [folder] = [each["source"] for each in service["volumes"] if each["target"] == service["working_dir"]]
    [name] = [word for word in service["command"] if word.endswith(".yaml")]
    assert read_settings_as(command, Path(folder, name)).http.host == "0.0.0.0"
    check_command(command, service["command"])


def test_the_settings_and_prometheus_name_the_services(services, root):
    settings = read_settings_as("run", root / "deploy/compose/settings.yaml")
    assert f"://{settings.kafka['bootstrap.servers']}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert urlsplit(settings.registry.url).hostname in services
    [scraped] = YAML(typ="safe").load(root / "deploy/prometheus/prometheus.yml")["scrape_configs"][0]["dns_sd_configs"]
    assert (set(scraped["names"]), scraped["port"]) == (set(SERVICES) - {"console"}, settings.http.port)


def test_what_is_mounted_exists_and_no_port_is_open_to_the_network(services):
    mounts = [each for service in services.values() for each in service.get("volumes", ()) if each["type"] == "bind"]
    assert [each["source"] for each in mounts if not Path(each["source"]).exists()] == []
    assert {port.get("host_ip") for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}


def test_the_example_orders_mostly_pass_and_some_warn_or_fail(root):
    order, rules = runpy.run_path(root / "deploy/compose/publish_orders.py")["order"], root / "rulesets/orders.yaml"
    apply = rulestream.load(rules).apply
    random.seed(1)
    records = [json.loads(json.dumps(order(number)), parse_float=Decimal) for number in range(500)]
    statuses = Counter(apply(record)["_quality"]["status"] for record in records)
    assert statuses.keys() == {"PASS", "WARN", "FAIL"}
    assert statuses["PASS"] > 450


def test_the_image_is_built_from_files_that_the_context_has_and_does_not_run_as_root(root):
    lines = [line.split() for line in (root / "deploy/Dockerfile").read_text().splitlines() if line]
    copied = {name for words in lines if words[0] == "COPY" and "--from" not in words[1] for name in words[1:-1]}
    assert copied == {line[1:] for line in (root / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    assert all((root / name).exists() for name in copied)
    assert [words[1] for words in lines if words[0] == "USER"] == ["10001:10001"]

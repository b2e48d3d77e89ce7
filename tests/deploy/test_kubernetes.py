from pathlib import Path

import kubernetes_validate
import pytest
from ruamel.yaml import YAML

from tests.deploy.services import SERVICES, check_command, read_settings_as

SECRET = {"MART_URL": "sqlite:///mart.db", "SHOP_URL": "sqlite:///shop.db", "SMTP_PASSWORD": "throwaway"}


@pytest.fixture(scope="module")
def objects(tool):
    built = YAML(typ="safe").load_all(tool("kubectl", "kustomize", "deploy/kubernetes"))
    return {(each["kind"], each["metadata"]["name"]): each for each in built}


def pod_of(objects, service):
    return objects["Deployment", f"rulestream-{service}"]["spec"]["template"]


def settings_in_pod(objects, service, folder):
    """Lays the pod's ConfigMaps out under the folder, as its mounts would."""
    pod = pod_of(objects, service)["spec"]
    [container] = pod["containers"]
    mounts = {mount["name"]: Path(f"{folder}{mount['mountPath']}") for mount in container["volumeMounts"]}
    for volume in pod["volumes"]:
        mounts[volume["name"]].mkdir(parents=True)
        if "configMap" in volume:
            for file, text in objects["ConfigMap", volume["configMap"]["name"]]["data"].items():
                (mounts[volume["name"]] / file).write_text(text)
    return read_settings_as(service, Path(f"{folder}{container['workingDir']}", "settings.yaml"))


def test_every_built_in_kind_fits_the_schema_of_kubernetes(objects):
    for (kind, _), each in objects.items():
        if kind != "ScaledObject":
            kubernetes_validate.validate(each, "1.31", strict=True)


@pytest.mark.parametrize("service", SERVICES)
def test_each_service_can_read_its_settings_with_only_its_own_secrets(objects, service, tmp_path, monkeypatch):
    [container] = pod_of(objects, service)["spec"]["containers"]
    for variable in container.get("env", ()):
        monkeypatch.setenv(variable["name"], SECRET[variable["valueFrom"]["secretKeyRef"]["key"]])
    settings = settings_in_pod(objects, service, tmp_path)
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probed = {ports[container[f"{kind}Probe"]["httpGet"]["port"]] for kind in ("startup", "liveness", "readiness")}
    assert probed == {int(container["args"][-1]) if service == "console" else settings.http.port}
    check_command(service, container["args"])


def test_scaling_watches_the_group_of_each_pipeline(objects, tmp_path):
    settings, scaling = settings_in_pod(objects, "run", tmp_path), objects["ScaledObject", "rulestream-run"]["spec"]
    triggers = [trigger["metadata"] for trigger in scaling["triggers"]]
    watched = [(each["bootstrapServers"], each["consumerGroup"], each["topic"]) for each in triggers]
    brokers = settings.kafka["bootstrap.servers"]
    assert watched == [(brokers, settings.group("run", each.name), *each.input) for each in settings.pipelines]
    assert "replicas" not in objects["Deployment", scaling["scaleTargetRef"]["name"]]["spec"]


def test_changed_rules_keep_the_pods_and_changed_settings_replace_them(objects):
    names = {each["name"]: each.get("configMap", {}).get("name") for each in pod_of(objects, "run")["spec"]["volumes"]}
    assert names["rules"] == "rulestream-rules"
    assert names["settings"].startswith("rulestream-settings-")

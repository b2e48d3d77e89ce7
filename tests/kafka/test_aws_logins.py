"""Logins with AWS credentials, against a local broker that takes the tokens in AWS's place."""

import base64
import json
import os
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

from rulestream.errors import SetupError
from rulestream.kafka.clients import ClientFactory
from rulestream.settings.file import SettingsFile
from rulestream.settings.kafka import msk_region
from tests.support.broker import Broker
from tests.support.cluster import Cluster
from tests.support.shop import Shop, orders
from tests.support.waiting import free_port, wait_until

pytestmark = pytest.mark.kafka

TOKEN_SOURCE = "sasl.oauthbearer.metadata.authentication.type"


class TokenBroker(Broker):
    def __init__(self, folder):
        self.seen, self.address = folder / "tokens", f"127.0.0.1:{free_port()}"
        listener = "listener.name.sasl_plaintext.oauthbearer.sasl"
        module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
        properties = {
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
            "sasl.enabled.mechanisms": "OAUTHBEARER",
            f"{listener}.jaas.config": f'{module} required unsecuredLoginStringClaim_sub="broker" seen="{self.seen}";',
            f"{listener}.server.callback.handler.class": "AcceptSignedTokens",
        }
        super().__init__(folder, properties)
        self._listeners.append(f"SASL_PLAINTEXT://{self.address}")
        command, source = self._java(), Path(__file__).with_name("AcceptSignedTokens.java")
        subprocess.run(["javac", "-cp", command[command.index("-cp") + 1], "-d", folder, source], check=True)

    def _java(self, *arguments):
        command = super()._java(*arguments)
        command[command.index("-cp") + 1] += f"{os.pathsep}{self.folder}"
        return command


class TokenService(BaseHTTPRequestHandler):
    """Answers as AWS STS does to GetWebIdentityToken."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        claims = json.dumps({"sub": self.headers["Authorization"].partition("Credential=")[2].partition("/")[0]})
        token = f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.e30"
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 300))
        result = f"<WebIdentityToken>{token}</WebIdentityToken><Expiration>{expiry}</Expiration>"
        body = f"<Response><GetWebIdentityTokenResult>{result}</GetWebIdentityTokenResult></Response>".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def broker(java, tmp_path_factory):
    with TokenBroker(tmp_path_factory.mktemp("tokens")) as started:
        yield started


@pytest.fixture(autouse=True)
def _throwaway_credentials(monkeypatch):
    """And no other source of them, so that nothing reaches for AWS."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "RIGHTKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "throwaway-secret")


@pytest.fixture
def shop(broker, tmp_path):
    shop = Shop(Cluster(broker.bootstrap), tmp_path)
    shop.settings["kafka"] = {
        "bootstrap.servers": broker.address,
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "AWS_MSK_IAM",
        "sasl.oauthbearer.config": "region=eu-west-1",
    }
    shop.publish(orders(10))
    return shop


def test_admin_consumer_and_producer_log_in_to_msk_with_a_signed_token(broker, shop):
    log = shop.run()
    assert len(shop.outputs()) == 10
    signed = urlsplit(broker.seen.read_text().splitlines()[-1])
    query = parse_qs(signed.query)
    assert (signed.hostname, query["Action"]) == ("kafka.eu-west-1.amazonaws.com", ["kafka-cluster:Connect"])
    assert query["X-Amz-Signature"][0] not in log
    assert "throwaway-secret" not in log


def test_an_idle_client_renews_its_token(shop, monkeypatch):
    sign, signed = MSKAuthTokenProvider.generate_auth_token, []

    def short_lived(region):
        signed.append(region)
        return sign(region)[0], time.time() * 1000 + 1000

    monkeypatch.setattr(MSKAuthTokenProvider, "generate_auth_token", short_lived)
    monkeypatch.setattr("rulestream.kafka.clients._REUSE_SECONDS", 0)
    admin = ClientFactory(SettingsFile(shop.file).settings).admin()
    wait_until(lambda: len(signed) > 3, "two renewals")
    assert shop.raw in admin.list_topics(timeout=30).topics


def test_wrong_or_missing_credentials_are_named(shop, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "WRONGKEY")
    assert "refused the login" in shop.run(status=2)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "there are no AWS credentials" in shop.run(status=2)


def test_the_clients_own_aws_iam_login_can_be_set_up(shop):
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenService) as service:
        threading.Thread(target=service.serve_forever, args=(0.02,), daemon=True).start()
        endpoint = f"http://127.0.0.1:{service.server_port}"
        shop.settings["kafka"] |= {
            "sasl.mechanism": "OAUTHBEARER",
            TOKEN_SOURCE: "aws_iam",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.config": f"region=eu-west-1,audience=https://kafka.example,sts_endpoint={endpoint}",
        }
        try:
            shop.run()
        finally:
            service.shutdown()
    assert len(shop.outputs()) == 10


@pytest.mark.parametrize(
    ("kafka", "words"),
    [
        ({"sasl.oauthbearer.config": ""}, "no AWS region"),
        ({"security.protocol": "SSL"}, "needs security.protocol: SASL_SSL"),
        ({TOKEN_SOURCE: "aws_iam"}, f"remove {TOKEN_SOURCE}"),
        ({"sasl.mechanism": "OAUTHBEARER", TOKEN_SOURCE: "aws_iam"}, "for Amazon MSK, write"),
        ({"sasl.mechanism": "OAUTHBEARER", TOKEN_SOURCE: "aws_iam", "sasl.oauthbearer.method": "oidc"}, "audience"),
    ],
)
def test_settings_that_do_not_go_together_are_named(shop, kafka, words):
    shop.settings["kafka"] |= kafka
    with pytest.raises(SetupError, match=words):
        ClientFactory(SettingsFile(shop.file).settings).admin()


@pytest.mark.parametrize(
    "host", ["b-1.shop.abc.c2.kafka.eu-west-1.amazonaws.com", "boot-abc.c1.kafka-serverless.eu-west-1.amazonaws.com"]
)
def test_the_brokers_names_show_the_region(host, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    assert msk_region({"bootstrap.servers": f"{host}:9098"}) == "eu-west-1"
    assert msk_region({"bootstrap.servers": "kafka.example:9098"}) == "us-east-1"

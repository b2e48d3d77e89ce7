"""Apache Cassandra, a single node with a login, as a child process on loopback."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from tests.support.command import write_yaml
from tests.support.java import classpath, java_command
from tests.support.waiting import free_port, is_listening, wait_until

USER = PASSWORD = "cassandra"

_OPENED = [
    *(f"java.base/java.{name}" for name in ("io", "lang", "lang.reflect", "nio", "util", "util.concurrent")),
    *(f"java.base/{name}" for name in ("java.util.concurrent.atomic", "jdk.internal.misc", "jdk.internal.ref")),
    "java.base/sun.nio.ch",
    "java.rmi/sun.rmi.registry",
    "jdk.management/com.sun.management.internal",
]
_PROPERTIES = {
    "cassandra-foreground": "yes",
    "cassandra.skip_wait_for_gossip_to_settle": 0,
    "cassandra.ring_delay_ms": 0,
    "cassandra.superuser_setup_delay_ms": 0,
    "cassandra.auth_bcrypt_gensalt_log2_rounds": 4,
    "cassandra.test.flush_local_schema_changes": "false",
    "cassandra.unsafesystem": "true",
}
_LOGGING = """<configuration><appender name="out" class="ch.qos.logback.core.ConsoleAppender">
<encoder><pattern>%msg%n</pattern></encoder></appender><root level="INFO"><appender-ref ref="out"/></root>
</configuration>"""


@contextmanager
def cassandra(folder, certificate):
    """Gives its port, which takes connections with TLS and without. `certificate` is one of trustme's."""
    port, log = free_port(), Path(folder, "cassandra.log")
    Path(folder, "logback.xml").write_text(_LOGGING)
    jars = classpath("org.apache.cassandra:cassandra-all:5.0.9")
    properties = _PROPERTIES | {
        "cassandra.config": write_yaml(Path(folder, "cassandra.yaml"), _settings(port, certificate)).as_uri(),
        "cassandra.storagedir": folder,
        "logback.configurationFile": "logback.xml",
    }
    options = [f"--add-opens={name}=ALL-UNNAMED" for name in _OPENED]
    options += [f"-D{key}={value}" for key, value in properties.items()]
    options += [f"-javaagent:{jar}" for jar in jars.split(":") if Path(jar).name.startswith("jamm-")]
    command = java_command(jars, *options, "org.apache.cassandra.service.CassandraDaemon", heap="384m")

    def is_ready():
        return "Created default superuser" in log.read_text() and is_listening(port)

    with log.open("wb") as output, subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_ready(), "Cassandra to start", seconds=180)
            assert process.poll() is None, f"Cassandra did not start:\n{log.read_text()[-3000:]}"
            yield port
        finally:
            process.kill()


def _settings(port, certificate):
    storage = free_port()
    seeds = [{"seeds": f"127.0.0.1:{storage}"}]
    key = load_pem_private_key(certificate.private_key_pem.bytes(), None)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + certificate.cert_chain_pems[0].bytes()
    tls = {
        "class_name": "org.apache.cassandra.security.PEMBasedSslContextFactory",
        "parameters": {"private_key": pem.decode()},
    }
    return {
        "client_encryption_options": {"enabled": True, "optional": True, "ssl_context_factory": tls},
        "listen_address": "127.0.0.1",
        "rpc_address": "127.0.0.1",
        "storage_port": storage,
        "native_transport_port": port,
        "seed_provider": [{"class_name": "org.apache.cassandra.locator.SimpleSeedProvider", "parameters": seeds}],
        "num_tokens": 1,
        "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
        "endpoint_snitch": "SimpleSnitch",
        "commitlog_sync": "periodic",
        "commitlog_sync_period": "10s",
        "authenticator": "PasswordAuthenticator",
        "authorizer": "CassandraAuthorizer",
    }

"""Real Apache Kafka as a child process: one KRaft node on loopback."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.java import KAFKA_VERSION, LOGGING, classpath, java_command
from tests.support.waiting import free_port, is_listening, wait_until

# A broker named in RULESTREAM_TEST_KAFKA needs the like of these, but for the first five.
_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 2,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "group.consumer.heartbeat.interval.ms": 500,
    "group.consumer.min.heartbeat.interval.ms": 500,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
    # Tests publish records with old timestamps, which retention would remove.
    "log.retention.ms": -1,
}


class Broker:
    """Keeps its data and ports over `stop()` and `start()`. As a context manager it runs for the block."""

    def __init__(self, folder, properties=None, *, heap="512m", quick_start=True):
        self.folder = Path(folder)
        self.port = free_port()
        self.bootstrap = f"127.0.0.1:{self.port}"
        self.properties = _PROPERTIES | (properties or {})
        self.process = None
        self._controller = f"127.0.0.1:{free_port()}"
        self._voters = f"1@{self._controller}"
        self._listeners = [f"PLAINTEXT://{self.bootstrap}"]
        self._jvm = {"heap": heap, "quick_start": quick_start}

    def add_sasl_ssl(self, user, password):
        """Before `start()`: adds a listener for that login, and returns a client's settings for it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        store, certificate = self.folder / "broker.p12", self.folder / "broker.pem"
        keytool = ["keytool", "-keystore", store, "-storepass", "throwaway", "-alias", "broker"]
        subject = ["-dname", "CN=localhost", "-ext", "SAN=ip:127.0.0.1"]
        for task in (["-genkeypair", "-keyalg", "EC", *subject], ["-exportcert", "-rfc", "-file", certificate]):
            subprocess.run([*keytool, *task], check=True, capture_output=True)
        address = f"127.0.0.1:{free_port()}"
        self._listeners.append(f"SASL_SSL://{address}")
        self.properties |= {
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": store,
            "ssl.keystore.password": "throwaway",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";'
            ),
        }
        return {
            "bootstrap.servers": address,
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(certificate),
            "sasl.mechanism": "PLAIN",
            "sasl.username": user,
            "sasl.password": password,
        }

    def start(self):
        settings, log = self._write_settings(), self.folder / "broker.log"
        if not (self.folder / "data").exists():
            formatting = ["kafka.tools.StorageTool", "format", "-t", "cnVsZXN0cmVhbS10ZXN0cw", "-c", settings]
            subprocess.run(self._java(*formatting), check=True, capture_output=True)
        with log.open("ab") as output:
            self.process = subprocess.Popen(self._java("kafka.Kafka", settings), stdout=output, stderr=output)
        try:
            wait_until(lambda: self.process.poll() is not None or _answers(self.port), "Kafka to start", seconds=180)
            assert self.process.poll() is None, f"Kafka did not start:\n{log.read_text()[-3000:]}"
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(120)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()

    def _java(self, *arguments):
        jars = classpath(f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", LOGGING)
        return java_command(jars, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", *arguments, **self._jvm)

    def _write_settings(self):
        properties = self.properties | {
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": self._voters,
            "listeners": ",".join([*self._listeners, f"CONTROLLER://{self._controller}"]),
            "advertised.listeners": ",".join(self._listeners),
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = self.folder / "server.properties"
        settings.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        return settings


@contextmanager
def three_brokers(folder, properties=None):
    """Gives them started. Kafka's own topics have three replicas; others have Kafka's stock default of one."""
    internal = {"offsets.topic.replication.factor": 3, "transaction.state.log.replication.factor": 3}
    internal |= {"transaction.state.log.min.isr": 2}
    brokers = [
        Broker(Path(folder, f"broker-{number}"), internal | (properties or {}) | {"node.id": number}, heap="384m")
        for number in (1, 2, 3)
    ]
    for broker in brokers:
        broker._voters = ",".join(f"{each.properties['node.id']}@{each._controller}" for each in brokers)
    try:
        # None of them answers until they have a quorum.
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(Broker.start, brokers))
        admin = AdminClient({"bootstrap.servers": brokers[0].bootstrap, "log_level": 0})
        wait_until(lambda: len(admin.list_topics(timeout=30).brokers) == 3, "the brokers to know each other")
        yield brokers
    finally:
        for broker in brokers:
            if broker.process:
                broker.kill()


@contextmanager
def broker_in_docker():
    """The same broker in Apache's own image. Gives its address."""
    from testcontainers.core.container import DockerContainer

    port = free_port()
    places = {
        "controller.quorum.voters": "1@localhost:9093",
        "listeners": f"PLAINTEXT://:{port},CONTROLLER://:9093",
        "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}",
    }
    container = DockerContainer(f"apache/kafka:{KAFKA_VERSION}").with_bind_ports(port, port)
    for name, value in (_PROPERTIES | places).items():
        container.with_env(f"KAFKA_{name.upper().replace('.', '_')}", str(value))
    with container:
        wait_until(lambda: _answers(port), "Kafka to start in Docker", seconds=180)
        yield f"127.0.0.1:{port}"


def _answers(port):
    if not is_listening(port):
        return False
    try:
        admin = AdminClient({"bootstrap.servers": f"127.0.0.1:{port}", "log_level": 0})
        return bool(admin.list_topics(timeout=2).brokers)
    except KafkaException:
        return False

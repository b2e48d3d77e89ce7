"""Kafka clients: their configuration, their login, and a producer for occasional records."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from rulestream.errors import OutageError, SetupError
from rulestream.settings.kafka import MECHANISM_KEYS, MSK_IAM, msk_region, uses_msk_iam
from rulestream.settings.model import Settings

log = logging.getLogger(__name__)

Client = TypeVar("Client")

_REPEAT_SECONDS = 30
_COMMON_DEFAULTS = {
    "client.id": "rulestream",
    "socket.nagle.disable": True,
    "reconnect.backoff.max.ms": 2000,
    "log_level": 4,
}
_CONSUMER_DEFAULTS = {
    # These bound what is fetched ahead, and with it a worker's memory.
    "queued.max.messages.kbytes": 16_384,
    "queued.min.messages": 10_000,
    "fetch.max.bytes": 512 << 10,
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    # How long a new partition goes unnoticed.
    "topic.metadata.refresh.interval.ms": 5000,
}
_CLASSIC_GROUP_DEFAULTS = {
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 500,
}
_PRODUCER_DEFAULTS = {
    "partitioner": "murmur2_random",
    "compression.type": "lz4",
    "queue.buffering.max.kbytes": 65_536,
    # A transaction that follows hard on another is often told to try again; the usual 100 ms would be latency.
    "retry.backoff.ms": 10,
}
_REUSE_SECONDS = 60  # a token is good for 15 minutes, and each new one may ask AWS for credentials
LARGEST_RECORD = 32 << 20
_PUBLISH_TIMEOUT_SECONDS = 10


class ClientFactory:
    """Configures each client with our defaults, then the user's settings, then what the guarantee depends on."""

    def __init__(self, settings: Settings) -> None:
        if not settings.kafka:
            raise SetupError("this command needs Kafka; add kafka: {bootstrap.servers: HOST:PORT} to the settings")
        self.settings = settings
        self.address = settings.kafka.get("bootstrap.servers") or settings.kafka["metadata.broker.list"]
        self.last_error: KafkaError | None = None
        """The latest reason that any client gave for losing a broker."""
        self.all_down_count = 0
        """How often a client has found every broker down."""
        self._log = _ClientLog()
        self._msk = MskLogin(settings.kafka) if uses_msk_iam(settings.kafka) else None
        self._has_made_client = False

    @property
    def is_cooperative(self) -> bool:
        return self.settings.kafka.get("partition.assignment.strategy", "cooperative-sticky") == "cooperative-sticky"

    def admin(self) -> AdminClient:
        return self._make(AdminClient, {}, {})

    def consumer(self, group: str, required: dict[str, Any] | None = None) -> Consumer:
        """Reads only committed records, commits nothing by itself, and reports each partition's end."""
        is_classic = self.settings.kafka.get("group.protocol", "classic") == "classic"
        required = {
            "group.id": group,
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            # Here it only sets a floor under fetch.max.bytes. A larger record is fetched all the same.
            "message.max.bytes": 1000,
        } | (required or {})
        return self._make(Consumer, _CONSUMER_DEFAULTS | (_CLASSIC_GROUP_DEFAULTS if is_classic else {}), required)

    def producer(self, required: dict[str, Any] | None = None) -> Producer:
        """Idempotent, and places keys as Java's producer does."""
        required = {"enable.idempotence": True} | (required or {})
        timeout = {"transaction.timeout.ms": 10_000} if "transactional.id" in required else {}
        return self._make(Producer, _PRODUCER_DEFAULTS | timeout, required)

    def _make(
        self, kind: Callable[[dict[str, Any]], Client], defaults: dict[str, Any], required: dict[str, Any]
    ) -> Client:
        # A topic that a broker made by itself would not have the input's partitions.
        defaults = _COMMON_DEFAULTS | defaults | {"allow.auto.create.topics": not self.settings.create_topics}
        login = self._msk.client_settings() if self._msk else {}
        try:
            client = kind(
                defaults | self.settings.kafka | login | required | {"error_cb": self._on_error, "logger": self._log}
            )
        except KafkaException as error:
            raise self._translate_error(error) from None
        except ImportError:
            raise SetupError("the kafka setting aws_iam needs rulestream's extra [aws]") from None
        except (ValueError, RuntimeError) as error:  # from the client's own aws_iam login
            raise SetupError(f"the kafka settings are wrong: {error}") from None
        self._has_made_client = True
        return client

    def _translate_error(self, error: KafkaException) -> SetupError | OutageError:
        why = reason(error)
        if "OAuth token not set" in why:
            kind = OutageError if self._has_made_client else SetupError
            return kind(f"got no token to log in to Kafka; check sasl.oauthbearer.config and the credentials: {why}")
        if "No provider for SASL mechanism GSSAPI" in why:
            return SetupError(
                "sasl.mechanism is GSSAPI (Kerberos) unless you set another, and this build of confluent-kafka has no "
                "Kerberos; set sasl.mechanism, or build confluent-kafka against a librdkafka that has it"
            )
        return SetupError(f"the kafka settings are wrong: {why}")

    def _on_error(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.all_down_count += 1
        else:
            self.last_error = error


def reason(error: KafkaException) -> str:
    cause = error.args[0]
    return cause.str() if isinstance(cause, KafkaError) else str(cause)


@contextmanager
def as_outage(doing: str) -> Iterator[None]:
    """Turns the client's exception into an OutageError that reads "cannot <doing>: <why>"."""
    try:
        yield
    except KafkaException as error:
        raise OutageError(f"cannot {doing}: {reason(error)}") from error


class _ClientLog:
    """Rate-limits librdkafka's log: while a broker is down, every client logs the same line many times a second."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}

    def log(self, level: int, _: str, kind: str, client: str, text: str) -> None:
        if level == logging.DEBUG:
            log.info("%s [%s] %s", kind, client, text)
        # One section serves producers and consumers, so each warns of the other's settings. Aborts we report ourselves.
        elif kind not in ("CONFWARN", "TXNERR") and time.monotonic() > self._due.get(kind, 0):
            self._due[kind] = time.monotonic() + _REPEAT_SECONDS
            log.log(level, "%s [%s] %s", kind, client, text)


class MskLogin:
    """Amazon MSK's IAM login: OAUTHBEARER, with a token that AWS's own library signs.

    Thread-safe, because each client refreshes its token on its own thread, even while it is idle.
    """

    def __init__(self, kafka: Mapping[str, str]) -> None:
        try:
            from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
        except ImportError:
            raise SetupError(f"sasl.mechanism: {MSK_IAM} needs rulestream's extra [aws]") from None
        self._sign = MSKAuthTokenProvider.generate_auth_token
        self._region = msk_region(kafka)
        self._mechanism = {key: "OAUTHBEARER" for key in MECHANISM_KEYS if key in kafka}
        self._protocol = kafka.get("security.protocol", "SASL_SSL")
        self._lock = threading.Lock()
        self._latest: tuple[str, float] | None = None
        self._renewal = 0.0

    def client_settings(self) -> dict[str, Any]:
        """Raises SetupError if no token could ever be signed, or OutageError if none can be just now."""
        self._token()  # a client would only say that it got none
        return self._mechanism | {"security.protocol": self._protocol, "oauth_cb": self._refresh}

    def _refresh(self, _: str | None) -> tuple[str, float]:
        try:
            return self._token()
        except OutageError as error:
            log.warning("%s", error)
            raise

    def _token(self) -> tuple[str, float]:
        with self._lock:
            if self._latest is None or monotonic() > self._renewal:
                try:
                    token, expiry_milliseconds = self._sign(self._region)
                except Exception as error:  # each source of credentials fails in its own way
                    why = "there are no AWS credentials" if isinstance(error, AttributeError) else repr(error)
                    raise (OutageError if self._latest else SetupError)(
                        f"cannot sign the login to Amazon MSK: {why}; give this process an IAM role, AWS_PROFILE, or "
                        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                    ) from None
                self._latest, self._renewal = (token, expiry_milliseconds / 1000), monotonic() + _REUSE_SECONDS
            return self._latest


class Publisher:
    """Writes occasional records, such as rule-set definitions and findings, and waits until the brokers have them.

    Thread-safe. After an OutageError a record may or may not have been written. One that is too large is a SetupError.
    """

    def __init__(self, clients: ClientFactory) -> None:
        required = {
            "message.max.bytes": LARGEST_RECORD,
            "message.timeout.ms": _PUBLISH_TIMEOUT_SECONDS * 1000,
            "linger.ms": 0,
        }
        self._producer = clients.producer(required)
        self._topics: set[str] = set()

    def publish(self, topic: str, key: bytes | None, value: bytes) -> None:
        self.publish_all(topic, [(key, value)])

    def publish_all(self, topic: str, records: Sequence[tuple[bytes | None, bytes | None]]) -> None:
        """Takes keys and values."""
        reports: list[KafkaError | None] = []
        size = max((len(value or b"") for _, value in records), default=0)
        too_large = SetupError(f"{topic} cannot take a record of {size} bytes; raise its max.message.bytes")
        if size >= LARGEST_RECORD:
            raise too_large
        with as_outage(f"write to {topic}"):
            if topic not in self._topics:
                # Left to itself, a new producer takes a second to find the leaders.
                self._producer.list_topics(topic, _PUBLISH_TIMEOUT_SECONDS)
                self._topics.add(topic)
            for key, value in records:
                self._producer.produce(topic, value, key, on_delivery=lambda error, _: reports.append(error))
            # A flush would also wait for what other threads are writing.
            deadline = time.monotonic() + _PUBLISH_TIMEOUT_SECONDS + 2
            while len(reports) < len(records) and time.monotonic() < deadline:
                self._producer.poll(0.005)
        if error := next(filter(None, reports), None):
            self._topics.discard(topic)
            is_too_large = error.code() == KafkaError.MSG_SIZE_TOO_LARGE
            raise too_large if is_too_large else OutageError(f"cannot write to {topic}: {error.str()}")
        if len(reports) < len(records):
            raise OutageError(f"cannot write to {topic}: no answer in {_PUBLISH_TIMEOUT_SECONDS} s")


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Runs librdkafka's mock cluster for the demo and quick tests, and yields its loopback address.

    Other processes can use it too. It needs `guarantee: at_least_once` and `create_topics: false`. A topic appears on
    first use, with 4 partitions that keep only their last 5 MiB.
    """
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    try:
        [broker] = host.list_topics(timeout=30).brokers.values()
        yield f"{broker.host}:{broker.port}"
    finally:
        del host

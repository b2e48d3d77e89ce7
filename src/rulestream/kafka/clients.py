"""Kafka clients: our defaults, then the user's settings, then what the guarantee rests on."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from rulestream.errors import OutageError, SetupError
from rulestream.kafka.msk import MskLogin
from rulestream.settings.kafka import uses_msk_iam
from rulestream.settings.model import Settings

log = logging.getLogger(__name__)

Client = TypeVar("Client")
Failure = TypeVar("Failure", bound=Exception)

_REPEAT_SECONDS = 30
_COMMON = {"client.id": "rulestream", "socket.nagle.disable": True, "reconnect.backoff.max.ms": 2000, "log_level": 4}
_CONSUMER = {
    # These bound what is fetched ahead, and with it a worker's memory.
    "queued.max.messages.kbytes": 16_384,
    "queued.min.messages": 10_000,
    "fetch.max.bytes": 512 << 10,
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    # How long a new partition goes unnoticed.
    "topic.metadata.refresh.interval.ms": 5000,
}
_CLASSIC_GROUP = {
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 500,
}
_PRODUCER = {
    "partitioner": "murmur2_random",
    "compression.type": "lz4",
    "queue.buffering.max.kbytes": 65_536,
    # A transaction that follows hard on another is often told to try again; the usual 100 ms would be latency.
    "retry.backoff.ms": 10,
}


class Clients:
    def __init__(self, settings: Settings) -> None:
        if not settings.kafka:
            raise SetupError("this command needs Kafka; add kafka: {bootstrap.servers: HOST:PORT} to the settings")
        self.settings = settings
        self.address = settings.kafka.get("bootstrap.servers") or settings.kafka["metadata.broker.list"]
        self.last_error: KafkaError | None = None
        """The latest reason that any client gave for losing a broker."""
        self.blackouts = 0
        """How often a client has found every broker down."""
        self._log = _ClientLog()
        self._msk = MskLogin(settings.kafka) if uses_msk_iam(settings.kafka) else None
        self._has_made_client = False

    @property
    def is_cooperative(self) -> bool:
        return self.settings.kafka.get("partition.assignment.strategy", "cooperative-sticky") == "cooperative-sticky"

    def admin(self) -> AdminClient:
        return self._make(AdminClient, {}, {})

    def consumer(self, group: str, fixed: dict[str, Any] | None = None) -> Consumer:
        """Reads only committed records, commits nothing by itself, and reports each partition's end."""
        is_classic = self.settings.kafka.get("group.protocol", "classic") == "classic"
        fixed = {
            "group.id": group,
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            # Here it only sets a floor under fetch.max.bytes. A larger record is fetched all the same.
            "message.max.bytes": 1000,
        } | (fixed or {})
        return self._make(Consumer, _CONSUMER | (_CLASSIC_GROUP if is_classic else {}), fixed)

    def producer(self, fixed: dict[str, Any] | None = None) -> Producer:
        """Idempotent, and places keys as Java's producer does."""
        fixed = {"enable.idempotence": True} | (fixed or {})
        timeout = {"transaction.timeout.ms": 10_000} if "transactional.id" in fixed else {}
        return self._make(Producer, _PRODUCER | timeout, fixed)

    def _make(self, kind: Callable[[dict[str, Any]], Client], usual: dict[str, Any], fixed: dict[str, Any]) -> Client:
        # A topic that a broker made by itself would not have the input's partitions.
        usual = _COMMON | usual | {"allow.auto.create.topics": not self.settings.create_topics}
        login = self._msk.client_settings() if self._msk else {}
        try:
            client = kind(usual | self.settings.kafka | login | fixed | {"error_cb": self._note, "logger": self._log})
        except KafkaException as error:
            raise self._diagnosis(error) from None
        except ImportError:
            raise SetupError("the kafka setting aws_iam needs rulestream's extra [aws]") from None
        except (ValueError, RuntimeError) as error:  # from the client's own aws_iam login
            raise SetupError(f"the kafka settings are wrong: {error}") from None
        self._has_made_client = True
        return client

    def _diagnosis(self, error: KafkaException) -> SetupError | OutageError:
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

    def _note(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.blackouts += 1
        else:
            self.last_error = error


def reason(error: KafkaException) -> str:
    cause = error.args[0]
    return cause.str() if isinstance(cause, KafkaError) else str(cause)


def detached(error: Failure) -> Failure:
    """Without its traceback, whose frames hold a batch and its producer.

    An exception that is being handled when the client raises one of its own is never freed.
    """
    error.__context__ = error.__cause__ = None
    return error.with_traceback(None)


@contextmanager
def as_outage(doing: str) -> Iterator[None]:
    """Turns the client's exception into an OutageError that reads "cannot <doing>: <why>"."""
    try:
        yield
    except KafkaException as error:
        raise OutageError(f"cannot {doing}: {reason(error)}") from error


class _ClientLog:
    """Takes librdkafka's log lines. While a broker is down, every client has the same to say many times a second."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}

    def log(self, level: int, _: str, kind: str, client: str, text: str) -> None:
        if level == logging.DEBUG:
            log.info("%s [%s] %s", kind, client, text)
        # One section serves producers and consumers, so each warns of the other's settings. Aborts we report ourselves.
        elif kind not in ("CONFWARN", "TXNERR") and time.monotonic() > self._due.get(kind, 0):
            self._due[kind] = time.monotonic() + _REPEAT_SECONDS
            log.log(level, "%s [%s] %s", kind, client, text)

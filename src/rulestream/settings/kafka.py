"""Which of librdkafka's settings the `kafka` section may hold."""

import os
import re
from collections.abc import Iterator, Mapping

from confluent_kafka import KafkaException, Producer

MSK_IAM = "AWS_MSK_IAM"
"""Java's name for the mechanism. librdkafka has none, so it is given OAUTHBEARER and a token."""
MECHANISM_KEYS = ("sasl.mechanism", "sasl.mechanisms")

_TOKEN_SOURCE = "sasl.oauthbearer.metadata.authentication.type"
_TOKEN_SETTINGS = "sasl.oauthbearer.config"
_REGION_IN_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")
_POSITIONS = "positions are committed only with the records that they cover"
_FORBIDDEN = {
    "group.id": "groups are named <name>.<service>.<pipeline>, so change `name` instead",
    "transactional.id": "each process makes its own, and `guarantee` turns transactions on and off",
    "isolation.level": "only committed records are read",
    "enable.auto.commit": _POSITIONS,
    "auto.commit.enable": _POSITIONS,
    "enable.partition.eof": "it is how a service knows that it has caught up",
    "enable.idempotence": "without it a retry could repeat or reorder records",
    "test.mock.num.brokers": "each client would get a cluster of its own; `rulestream demo` has an embedded broker",
}
_SENTINEL = "rulestream.no.such.setting"


def kafka_setting_errors(kafka: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yields each wrong setting with its error message. Makes no network request."""
    accepted: dict[str, str] = {}
    for key, value in kafka.items():
        own = _guarantee_error(key, value) or _login_error(key, kafka)
        if message := own or _librdkafka_error(key, accepted | {key: value}):
            yield key, message
        else:
            accepted[key] = value


def uses_msk_iam(kafka: Mapping[str, str]) -> bool:
    return any(kafka.get(key, "").upper() == MSK_IAM for key in MECHANISM_KEYS)


def msk_region(kafka: Mapping[str, str]) -> str | None:
    brokers = kafka.get("bootstrap.servers") or kafka.get("metadata.broker.list", "")
    named = re.search(r"\bregion=([\w-]+)", kafka.get(_TOKEN_SETTINGS, "")) or _REGION_IN_HOST.search(brokers)
    return named[1] if named else os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def _guarantee_error(key: str, value: str) -> str | None:
    if key in _FORBIDDEN:
        return f"remove {key}: {_FORBIDDEN[key]}"
    if key == "auto.offset.reset" and value not in ("earliest", "smallest", "beginning", "error"):
        return f"remove {key}: a new group starts at the earliest record; to skip records, set the group's offsets"
    if key in ("acks", "request.required.acks") and value not in ("all", "-1"):
        return f"remove {key}: with fewer than all, a broker's failure could lose records"
    return None


def _login_error(key: str, kafka: Mapping[str, str]) -> str | None:
    is_oidc = kafka.get("sasl.oauthbearer.method", "").lower() == "oidc"
    if uses_msk_iam(kafka):
        if key in MECHANISM_KEYS and not msk_region(kafka):
            return f"the brokers' names show no AWS region; add {_TOKEN_SETTINGS}: region=REGION, or set AWS_REGION"
        if key == "security.protocol" and not kafka[key].upper().startswith("SASL_"):
            return f"sasl.mechanism: {MSK_IAM} needs security.protocol: SASL_SSL"
        if key == _TOKEN_SOURCE or (key == "sasl.oauthbearer.method" and is_oidc):
            return f"remove {key}: with sasl.mechanism: {MSK_IAM}, the token is signed with your AWS credentials"
    elif key == _TOKEN_SOURCE and kafka[key] == "aws_iam" and not (is_oidc and kafka.get(_TOKEN_SETTINGS)):
        return (
            f"aws_iam needs sasl.oauthbearer.method: oidc and {_TOKEN_SETTINGS}: region=REGION,audience=URL; "
            f"for Amazon MSK, write sasl.mechanism: {MSK_IAM} instead"
        )
    return None


def _librdkafka_error(key: str, kafka: Mapping[str, str]) -> str | None:
    """Checks the last of the settings, given that those before it are valid."""
    # Settings are checked in order, so failing on the sentinel proves the others, and no client is made.
    # With a callback for tokens, the client does not set up its own, which would look for AWS credentials.
    try:
        Producer({"oauth_cb": str, **kafka, _SENTINEL: ""})
    except KafkaException as error:
        reason: str = error.args[0].str()
        if _SENTINEL in reason:
            return None
        return f"librdkafka has no setting {key}" if reason.startswith("No such") else reason
    except (TypeError, ValueError, AttributeError):
        pass
    return f"{key} cannot be set from a file"

"""Which of librdkafka's settings the `kafka` section may hold."""

from confluent_kafka import KafkaException, Producer

_POSITIONS = "positions are committed only with the records that they cover"
_REFUSED = {
    "group.id": "groups are named <name>.<role>.<pipeline>, so change `name` instead",
    "transactional.id": "each process makes its own, and `guarantee` turns transactions on and off",
    "isolation.level": "only committed records are read",
    "enable.auto.commit": _POSITIONS,
    "auto.commit.enable": _POSITIONS,
    "enable.partition.eof": "it is how a role knows that it has caught up",
    "enable.idempotence": "without it a retry could repeat or reorder records",
    "test.mock.num.brokers": "each client would get a cluster of its own; `rulestream demo` has an embedded broker",
}
_SENTINEL = "rulestream.no.such.setting"


def objection(key: str, value: str) -> str | None:
    if key in _REFUSED:
        return f"remove {key}: {_REFUSED[key]}"
    if key == "auto.offset.reset" and value not in ("earliest", "smallest", "beginning", "error"):
        return f"remove {key}: a new group starts at the earliest record; to skip records, set the group's offsets"
    if key in ("acks", "request.required.acks") and value not in ("all", "-1"):
        return f"remove {key}: with fewer than all, a broker's failure could lose records"
    return _librdkafka_objection(key, value)


def _librdkafka_objection(key: str, value: str) -> str | None:
    # Settings are checked in order, so failing on the sentinel proves the first one, and no client is made.
    try:
        Producer({key: value, _SENTINEL: ""})
    except KafkaException as refusal:
        reason: str = refusal.args[0].str()
        if _SENTINEL in reason:
            return None
        return f"librdkafka has no setting {key}" if reason.startswith("No such") else reason
    except (TypeError, ValueError, AttributeError):
        pass
    return f"{key} cannot be set from a file"

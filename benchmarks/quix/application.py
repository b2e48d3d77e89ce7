"""Orders in, annotated orders out, exactly once. Its one argument is a JSON file that describes the job."""

import json
import sys
from pathlib import Path

from quixstreams import Application, message_context
from quixstreams.models import Serializer

from benchmarks.quix.codecs import codec_for
from benchmarks.quix.rules import Rules

_CONSUMER = {
    # As rulestream's. They bound what is fetched ahead, and refill it promptly.
    "queued.max.messages.kbytes": 16_384,
    "queued.min.messages": 10_000,
    "fetch.queue.backoff.ms": 10,
    "socket.nagle.disable": True,
}
_PRODUCER = {
    "compression.type": "lz4",
    "linger.ms": 50,
    # Saves a call into Python for each record. Only state needs the reports of success.
    "delivery.report.only.error": True,
    "retry.backoff.ms": 10,
    "socket.nagle.disable": True,
}


class CheckedOrders(Serializer):
    def __init__(self, codec):
        self._write = codec.write

    def __call__(self, checked, ctx):
        return self._write(*checked)


def _labeller(job):
    """Adds the headers that rulestream adds."""
    pipeline, version = ("rulestream.pipeline", job["pipeline"]), ("rulestream.version", job["version"])

    def label(checked, key, timestamp, headers):
        _, status, _ = checked
        origin = message_context()
        source = f"{origin.topic}/{origin.partition}/{origin.offset}"
        return [*headers, pipeline, ("rulestream.status", status), version, ("rulestream.source", source)]

    return label


def main(job_file):
    job = json.loads(Path(job_file).read_text())
    application = Application(
        job["bootstrap"],
        consumer_group=job["group"],
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        # The other contenders commit about ten times a second, which would cost this one more a record.
        commit_interval=1,
        commit_every=5000,
        consumer_extra_config=_CONSUMER,
        producer_extra_config=_PRODUCER,
        consumer_poll_timeout=0.05,
        broker_availability_timeout=0,  # or it checks after each record
        state_dir=Path(job_file).with_name("quix-state"),
        loglevel="WARNING",
    )
    codec = codec_for(job)
    rules, read = Rules(codec.encode_entry), codec.read

    def check(value):
        order = read(value)
        return order, *rules.run(order)

    source = application.topic(job["input"], value_deserializer="bytes")
    output = application.topic(job["output"], value_serializer=CheckedOrders(codec))
    application.dataframe(source).apply(check).set_headers(_labeller(job)).to_topic(output)
    application.run()


if __name__ == "__main__":
    main(*sys.argv[1:])

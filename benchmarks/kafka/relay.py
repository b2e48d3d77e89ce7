"""The Python peers: a transactional loop on rulestream's own client settings, which copies or annotates plainly."""

import json
import sys
from pathlib import Path

from benchmarks import plain_python
from rulestream.kafka import headers
from rulestream.kafka.clients import ClientFactory
from rulestream.settings.model import Settings


def relay(job, send, batch_size):
    clients = ClientFactory(Settings(name=job["name"], kafka={"bootstrap.servers": job["bootstrap"]}))
    consumer = clients.consumer(job["name"], {"auto.offset.reset": "earliest", "enable.partition.eof": False})
    producer = clients.producer({"transactional.id": job["name"], "delivery.report.only.error": True})
    producer.init_transactions()
    consumer.subscribe([job["input"]])
    while True:
        if messages := consumer.consume(batch_size, 0.05):
            producer.begin_transaction()
            send(messages, producer.produce, job)
            positions = [each for each in consumer.position(consumer.assignment()) if each.offset >= 0]
            producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
            producer.commit_transaction()


def copy(messages, produce, job):
    output = job["output"]
    for message in messages:
        produce(output, message.value(), message.key(), message.partition())


def annotating(annotate):
    def send(messages, produce, job):
        for message in messages:
            value, status = annotate(message.value())
            labels = {
                headers.PIPELINE: job["pipeline"],
                headers.STATUS: status,
                headers.VERSION: job["version"],
                headers.SOURCE: f"{message.topic()}/{message.partition()}/{message.offset()}",
            }
            _, moment = message.timestamp()
            produce(job["output"], value, message.key(), message.partition(), timestamp=moment, headers=labels)

    return send


def main(way, job_file):
    job = json.loads(Path(job_file).read_text())
    if way == "copy":
        relay(job, copy, 5000)
    else:
        relay(job, annotating(plain_python.annotator(job["output.schema"], job["output.schema.id"])), 500)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A broker, and a contender running against it."""

import subprocess
import tempfile
import time
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from confluent_kafka import KafkaException, TopicPartition

from benchmarks.kafka.contenders import Job
from tests.support.broker import Broker
from tests.support.cluster import Cluster, unique

PARTITIONS = 4
_ROOT = Path(__file__).parents[2]
_POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Arena:
    cluster: Cluster
    folder: Path
    heap: str
    broker: psutil.Process | None
    """None if it is not ours."""

    @contextmanager
    def topic(self):
        topic = self.cluster.create_topic(unique("bench"), PARTITIONS)
        try:
            yield topic
        finally:
            self.cluster.admin.delete_topics([topic])[topic].result(60)

    @contextmanager
    def running(self, contender, form, topic):
        with self.topic() as output:
            job = Job(unique("bench"), self.cluster.bootstrap, form, topic, output, self.folder, self.heap)
            with (self.folder / "contender.log").open("wb") as log:
                process = psutil.Popen(contender.command(job), cwd=_ROOT, stdout=log, stderr=subprocess.STDOUT)
            # It never joins the group. An admin client can crash if it asks for offsets while there is no coordinator.
            observer = self.cluster.consumer(group_id=job.group, isolation_level="read_uncommitted")
            try:
                yield Running(job, process, observer)
            finally:
                observer.close()
                with suppress(psutil.NoSuchProcess):
                    process.kill()
                process.wait()


class Running:
    def __init__(self, job, process, observer):
        self.job, self.process = job, process
        self.peak_bytes = 0
        self._observer = observer

    def wait_until_committed(self, records):
        """Gives the number of input records that it has committed by then."""
        committed, deadline = -1, 0
        while committed < records:
            time.sleep(_POLL_SECONDS)
            before, committed = committed, self._committed()
            if committed > before:
                deadline = time.monotonic() + _PATIENCE_SECONDS
            if self.process.poll() is not None or time.monotonic() > deadline:
                log = (self.job.folder / "contender.log").read_text()
                raise SystemExit(f"the contender stopped after {committed:,} records:\n{log[-3000:]}")
            self.peak_bytes = max(self.peak_bytes, self.process.memory_info().rss)
        return committed

    def _committed(self):
        asked = [TopicPartition(self.job.input, partition) for partition in range(PARTITIONS)]
        try:
            return sum(max(each.offset, 0) for each in self._observer.committed(asked, 60))
        except KafkaException:  # a new broker has no group coordinator at first
            return 0


@contextmanager
def arena_for(options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        properties = {"log.segment.delete.delay.ms": 0}
        own = nullcontext() if options.kafka else Broker(folder / "broker", properties, heap="1g", quick_start=False)
        with own as broker:
            cluster = Cluster(options.kafka or broker.bootstrap)
            yield Arena(cluster, folder, options.heap, broker and psutil.Process(broker.process.pid))

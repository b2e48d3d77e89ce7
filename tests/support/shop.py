"""One pipeline under test: its topics, rule file and settings file."""

from collections import defaultdict

from tests.support.cluster import Record, unique
from tests.support.command import rulestream, write_yaml

RULES = """\
ruleset: orders
stages:
  - name: standardise
    rules:
      - {name: status-case, field: status, set: upper(trim(status))}
  - name: validate
    rules:
      - {name: quantity, field: qty, test: qty > 0}
"""


class Shop:
    """Change `settings` and `pipeline` freely: `file` writes them anew."""

    def __init__(self, kafka, folder):
        self.kafka = kafka
        self.folder = folder
        self.name = unique("shop")
        self.raw, self.good, self.dead = f"{self.name}.raw", f"{self.name}.good", f"{self.name}.good.dead"
        self.group = f"{self.name}.run.orders"
        self.rules = folder / "orders.yaml"
        self.rules.write_text(RULES)
        self.pipeline = {"name": "orders", "input": self.raw, "output": self.good, "ruleset": "orders.yaml"}
        self.settings = {
            "name": self.name,
            "kafka": {"bootstrap.servers": kafka.bootstrap},
            "http": {"port": 0},
            "pipelines": [self.pipeline],
        }

    @property
    def file(self):
        return write_yaml(self.folder / "settings.yaml", self.settings)

    def publish(self, records, partitions=1, config=None):
        """To the input, which is created if need be."""
        if not self.kafka.partitions(self.raw):
            self.kafka.create_topic(self.raw, partitions, config)
        self.kafka.publish(self.raw, records)

    def run(self, *options, status=0):
        """Runs until idle, and gives the log."""
        done = rulestream("run", self.file, "--until-idle", 0.1, *options)
        assert done.returncode == status, done.stderr
        return done.stderr

    def outputs(self, at_least=0):
        return self.kafka.read(self.good, at_least)

    def dead_letters(self, at_least=0):
        return self.kafka.read(self.dead, at_least)


def orders(stop, start=0, keys=50):
    """Numbered orders, of which every tenth fails."""
    return [Record({"n": n, "status": " a", "qty": n % 10}, f"key-{n % keys}") for n in range(start, stop)]


def numbers_by_key(records):
    """Equal for two lists of orders if neither has lost, repeated or reordered any."""
    numbers = defaultdict(list)
    for record in records:
        key = record.key.decode() if isinstance(record.key, bytes) else record.key
        numbers[key].append((record.value if isinstance(record.value, dict) else record.json)["n"])
    return numbers

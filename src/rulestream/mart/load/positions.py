"""A loader's positions, which the mart keeps in the same transactions as the records."""

from collections.abc import Collection, Mapping

from confluent_kafka import OFFSET_BEGINNING
from sqlalchemy import Connection, delete, select

from rulestream.kafka.positions import Position, Positions
from rulestream.kafka.runs import Offsets, Partition
from rulestream.mart import bulk
from rulestream.mart.database import Mart
from rulestream.mart.load.turns import loading
from rulestream.mart.tables.records import offsets
from rulestream.settings.model import Settings
from rulestream.settings.topics import TopicChoice


def loaded_topics(settings: Settings) -> dict[str, tuple[str, TopicChoice]]:
    """For each loader, by the last part of its group's name: its pipeline (none for findings), and its topics."""
    loaders = {"_findings": ("", TopicChoice((settings.findings_topic,)))}
    for each in settings.pipelines:
        for part, template in ((each.name, each.output), (f"{each.name}._quarantine", each.quarantine)):
            if template:
                loaders[part] = each.name, settings.topics(each, template)
    return loaders


class LoaderPositions:
    """A `PositionStore`."""

    def __init__(self, mart: Mart, pipeline: str) -> None:
        self._mart = mart
        self._pipeline = pipeline

    def load(self, partitions: Collection[Partition]) -> Positions:
        topics = {topic for topic, _ in partitions}
        with self._mart.reading() as connection:
            return {where: position for where, position in self._all(connection).items() if where[0] in topics}

    def replace(self, topic: str, positions: Mapping[int, Position]) -> None:
        with loading(self._mart) as connection:
            connection.execute(delete(offsets).filter_by(pipeline=self._pipeline, topic=topic))
            self.store(connection, {(topic, number): position for number, position in positions.items()})

    def moved(self, connection: Connection, expected: Offsets) -> list[Partition]:
        """The partitions in which another loader, or a reset, has changed the offset."""
        stored, absent = self._all(connection), Position(OFFSET_BEGINNING)
        return [where for where, offset in expected.items() if stored.get(where, absent).offset != offset]

    def store(self, connection: Connection, positions: Positions) -> None:
        bulk.overwrite(connection, offsets, [(self._pipeline, *where, *each) for where, each in positions.items()])

    def _all(self, connection: Connection) -> Positions:
        rows = connection.execute(select(offsets).filter_by(pipeline=self._pipeline))
        return {(row.topic, row.partition): Position(row.next_offset, row.topic_id) for row in rows}

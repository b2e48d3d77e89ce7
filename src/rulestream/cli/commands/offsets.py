import json
import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from rulestream.admin.offsets import End, TopicOffsets, group_owners, mart_owners, offsets_of
from rulestream.cli.services import Config, print_table
from rulestream.errors import OutageError, SetupError
from rulestream.formatting import did_you_mean
from rulestream.kafka.cluster import Cluster
from rulestream.settings.file import SettingsFile

command = typer.Typer(help="The positions that pipelines, alerts, checks, the mart and watches have stored.")

ReaderName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only this reader, as `offsets show` names it, or this pipeline.")
]
TopicName = Annotated[str | None, typer.Option(metavar="NAME", help="Only this topic.")]


@command.command()
def show(
    config: Config,
    reader: ReaderName = None,
    topic: TopicName = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line for each partition.")] = False,
) -> None:
    """Show each reader's offset and lag. Exit status 1 if one cannot continue from there."""
    errors: list[str] = []
    found = [each for topics in _select(config, reader, topic, errors) for each in topics]
    rows = [_row(each, number) for each in found for number in each.ranges]
    if as_json:
        print("".join(json.dumps(row) + "\n" for row in rows), end="")
    elif rows:
        print_table(rows)
    problems = [f"{each.owner.name}: {each.problem}" for each in found if each.problem]
    _finish(problems if found or errors else ["no reader has a topic yet"], errors, status=int(bool(problems)))


@command.command()
def reset(
    config: Config,
    reader: ReaderName = None,
    topic: TopicName = None,
    to: Annotated[
        End | None, typer.Option(help="Move the offsets of --reader even if valid, which repeats or skips records.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")] = False,
) -> None:
    """Restart readers that cannot continue, as after a topic was recreated, at the earliest record that is left."""
    if to and not reader:
        raise SetupError("--to repeats or skips records, so say for which reader with --reader")
    errors: list[str] = []
    changes = 0
    for each in (each for found in _select(config, reader, topic, errors) for each in _to_reset(found, to)):
        try:
            positions = each.after_reset(to)
            if not dry_run:
                each.owner.store.replace(each.topic, positions)
        except (SetupError, OutageError) as error:
            errors.append(f"{each.owner.name}: {error}")
            continue
        changes += 1
        for number, position in positions.items():
            if position != each.positions.get(number):
                was = each.positions[number].offset if number in each.positions else "none"
                move = f"{'would move' if dry_run else 'moved'} from {was} to {position.offset}"
                print(f"{each.owner.name}: {each.topic}/{number} ({each.state(number)}) {move}")
    _finish(
        [] if changes or errors else ["nothing to reset: every reader can continue from its offsets"], errors, status=0
    )


def _to_reset(found: list[TopicOffsets], to: End | None) -> list[TopicOffsets]:
    """Where some of a reader's offsets are lost, `--to` is meant for those."""
    lost = [each for each in found if each.lost]
    return (lost or found) if to else [each for each in found if each.problem]


def _select(config: Config, reader: str | None, topic: str | None, errors: list[str]) -> Iterator[list[TopicOffsets]]:
    """For each reader. A mart that cannot be used is added to `errors`, and holds up no other reader."""
    file = SettingsFile(config)
    file.require("kafka")
    cluster = Cluster(file.settings)
    if not cluster.has_admin_api:
        raise SetupError(f"Kafka at {cluster.clients.address} takes no admin calls, which this command needs")
    wanted = {reader, cluster.settings.group("run", reader)} if reader else set()
    names: list[str] = []
    topics: list[str] = []
    for readers in (group_owners(cluster), mart_owners(cluster, file) if file.has("mart") else ()):
        try:
            for each in readers if wanted.isdisjoint(names) else ():
                names.append(each.name)
                if not wanted or each.name in wanted:
                    topics += each.topics
                    yield [found for found in offsets_of(cluster, each) if topic in (None, found.topic)]
        except (SetupError, OutageError) as error:
            errors.append(str(error))
    if reader and wanted.isdisjoint(names) and not errors:
        errors.append(f"there is no reader {reader}{did_you_mean(reader, names) or '; `offsets show` lists them'}")
    if topic and topic not in topics and not errors:
        errors.append(f"there is no topic {topic} among those read{did_you_mean(topic, topics)}")


def _row(offsets: TopicOffsets, partition: int) -> dict[str, Any]:
    span, state, position = offsets.ranges[partition], offsets.state(partition), offsets.positions.get(partition)
    return {
        "reader": offsets.owner.name,
        "topic": offsets.topic,
        "partition": partition,
        "offset": position and position.offset,
        "earliest": span.start,
        "end": span.stop,
        "lag": span.stop - position.offset if position and state == "ok" else len(span),
        "state": state,
    }


def _finish(notes: list[str], errors: list[str], status: int) -> None:
    for note in notes:
        print(note, file=sys.stderr)
    if errors:
        raise SetupError("\n".join(errors))
    raise typer.Exit(status)

from contextlib import closing
from typing import Annotated

import typer

from rulestream.cli.services import Config
from rulestream.errors import SetupError
from rulestream.formatting import counted, did_you_mean
from rulestream.kafka.cluster import Cluster
from rulestream.pipeline.state import StateClaims, store_of
from rulestream.settings.file import SettingsFile
from rulestream.state import expiry

command = typer.Typer(help="What the pipelines' rules remember for `history` and `unique`.")


@command.command()
def show(config: Config) -> None:
    """Show each pipeline's store, and how many keys each history and unique rule has in it."""
    cluster = _cluster(config)
    for pipeline in cluster.settings.pipelines:
        store = store_of(cluster.settings, pipeline.name, read_only=True)
        with closing(store.connection):
            if not StateClaims(cluster, store).check():
                print(f"{pipeline.name}: no state")
                continue
            print(f"{pipeline.name}: {store.connection.name}")
            shown = set()
            for name, _, size in expiry.sizes(store):
                print(f"  {name}: {counted(size, 'key')}{' of an earlier definition' if name in shown else ''}")
                shown.add(name)


@command.command()
def reset(config: Config, pipeline: Annotated[str, typer.Option(metavar="NAME", help="The pipeline.")]) -> None:
    """Delete a stopped pipeline's state, so that it starts empty in the store that the settings name."""
    cluster = _cluster(config)
    if pipeline not in (names := [each.name for each in cluster.settings.pipelines]):
        raise SetupError(f"{config} has no pipeline {pipeline}{did_you_mean(pipeline, names)}")
    if cluster.member_count(cluster.settings.group("run", pipeline)):
        raise SetupError(f"pipeline {pipeline} is running; stop `rulestream run` first")
    store = store_of(cluster.settings, pipeline)
    with closing(store.connection):
        if store.find():
            expiry.remove_all(store)
    if claims := (state := StateClaims(cluster, store)).read():
        state.withdraw(claims)
    print(f"{pipeline} will start with empty state in {store.connection.name}")


def _cluster(config: Config) -> Cluster:
    file = SettingsFile(config)
    file.require("kafka", "pipelines")
    return Cluster(file.settings)

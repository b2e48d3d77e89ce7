from datetime import timedelta
from typing import Annotated

import msgspec
import typer

from rulestream.alerts.silences import SilenceStore, silence_warnings
from rulestream.cli.common import note
from rulestream.cli.services import Config, login_name, print_table
from rulestream.config.durations import parse_duration
from rulestream.errors import SetupError
from rulestream.formatting import moment
from rulestream.kafka.cluster import Cluster
from rulestream.settings.file import SettingsFile

command = typer.Typer(help="Mute alerts about a known problem for a while.")

Author = Annotated[str | None, typer.Option(metavar="NAME", help="Who is recorded. The default is your login name.")]


def _duration(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


@command.command()
def add(
    config: Config,
    duration: Annotated[timedelta, typer.Option("--for", parser=_duration, metavar="TIME", help="Such as 30m or 4h.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the others who get these alerts.")],
    pipeline: Annotated[str | None, typer.Option(metavar="NAME", help="Only this pipeline.")] = None,
    rule: Annotated[str | None, typer.Option(metavar="NAME", help="Only this rule, group or finding.")] = None,
    tag: Annotated[str | None, typer.Option(metavar="NAME", help="Only the rules with this tag.")] = None,
    author: Author = None,
) -> None:
    """Start a silence, and print its id."""
    file = SettingsFile(config)
    file.load_plugins()
    with _store(file) as store:
        author = _author(author)
        silence = store.add(duration=duration, reason=reason, author=author, pipeline=pipeline, rule=rule, tag=tag)
    print(silence.id)
    note(f"{silence.subject} is silenced until {moment(silence.end)}")
    for warning in silence_warnings(file.settings, silence):
        note(f"warning: {warning}")


@command.command("list")
def list_(
    config: Config,
    with_ended: Annotated[bool, typer.Option("--all", help="Also those that have ended.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line for each silence.")] = False,
) -> None:
    """Show the silences, and how much each has muted."""
    with _store(SettingsFile(config)) as store:
        found = [(each, store.muted(each.id), store.most_muted(each.id)) for each in store.read(with_ended=with_ended)]
    if as_json:
        for silence, muted, _ in found:
            print(msgspec.json.encode(msgspec.to_builtins(silence) | {"muted": muted}).decode())
    elif found:
        print_table(
            {
                "id": silence.id,
                "mutes": silence.subject,
                "state": "active" if silence.is_active() else "ended",
                "until": moment(silence.end),
                "muted": most,
                "author": silence.author,
                "reason": silence.reason,
            }
            for silence, _, most in found
        )
    else:
        note("there are no silences")


@command.command()
def end(
    config: Config,
    silence_id: Annotated[str, typer.Argument(metavar="ID", help="As `silence list` shows it.")],
    author: Author = None,
) -> None:
    """End a silence now."""
    with _store(SettingsFile(config)) as store:
        silence = store.end(silence_id, _author(author))
    note(f"the silence of {silence.subject} ended at {moment(silence.end)}")


def _store(file: SettingsFile) -> SilenceStore:
    file.require("kafka")
    return SilenceStore(Cluster(file.settings))


def _author(given: str | None) -> str:
    if not (author := given or login_name()):
        raise SetupError("this user has no login name; say who you are with --author")
    return author

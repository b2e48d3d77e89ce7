"""Finds the command and turns a user's mistake into a message and exit status 2."""

import importlib
import io
import os
import pkgutil
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from rulestream.cli import commands
from rulestream.errors import OutageError, SetupError

_EXTRAS = {"mart": "mart", "check": "checks", "profile": "profiles", "console": "console"}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"rulestream {version('rulestream')}")
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Data quality on Kafka. Commands exit with 1 for bad data, and with 2 for a wrong argument, file or setting."""


def _application(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(callback=_options, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    # A module that is named for a keyword ends in an underscore.
    modules = {module.name.removesuffix("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}
    # Importing only the command that was asked for keeps start-up short.
    for name in [name for name in modules if [name] == arguments[:1]] or modules:
        command = importlib.import_module(f"{commands.__name__}.{modules[name]}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, no_args_is_help=True)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may not have every character of a record
    try:
        _application(sys.argv[1:])(prog_name="rulestream")
    except (SetupError, OutageError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get(sys.argv[1], "all")
        print(f"this needs the package {error.name}; install rulestream with its extra [{extra}]", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)

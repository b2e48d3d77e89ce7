"""Imports are inside the functions, since the console is an extra and `--help` loads every command."""

import logging
import sys
from typing import Annotated, Literal

import typer

from rulestream.cli.services import Config
from rulestream.errors import OutageError, SetupError
from rulestream.settings.file import SettingsFile

log = logging.getLogger(__name__)


def command(
    config: Config,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one, which the log names.")] = 8080,
    add_user: Annotated[str | None, typer.Option(metavar="NAME", help="Add this user, and exit.")] = None,
    role: Annotated[
        Literal["viewer", "editor", "administrator"] | None,
        typer.Option(help="The new user's role. The default is administrator."),
    ] = None,
    set_password: Annotated[
        str | None, typer.Option(metavar="NAME", help="Give this user a new password, and exit.")
    ] = None,
) -> None:
    """Serve the web console. Passwords are prompted for, or read as a line from standard input."""
    if (role and add_user is None) or None not in (add_user, set_password):
        raise SetupError("give either --add-user, with or without --role, or --set-password")
    file = SettingsFile(config)
    file.raise_if_invalid()
    if add_user is not None:
        _save_user(file, add_user, role or "administrator")
    elif set_password is not None:
        _save_user(file, set_password, None)
    else:
        _serve(file, host, port)


def _serve(file: SettingsFile, host: str, port: int) -> None:
    from rulestream.console.accounts import Users
    from rulestream.console.server import serving
    from rulestream.runtime.service import Signals, log_as_json

    log_as_json("console")
    signals = Signals()
    signals.listen()
    with serving(file, host, port) as served:
        try:
            with served.mart.reading() as connection:
                if not Users(connection).all():
                    log.warning("nobody can log in yet; run `rulestream console CONFIG --add-user NAME`")
        except OutageError as error:
            log.warning("%s", error)
        log.info("serving the console at %s", served.url, extra={"url": served.url})
        while not signals.stopping:
            if not served.thread.is_alive():
                raise OutageError("the web server has ended; the log above says why")
            signals.sleep(1)


def _save_user(file: SettingsFile, name: str, new_role: str | None) -> None:
    from rulestream.console.accounts import User, UserRole, Users, hash_password, normalize_name
    from rulestream.mart.database import Mart

    name = normalize_name(name)
    with Mart.of(file) as mart:
        mart.migrate()
        password_hash = hash_password(_password(name))
        with mart.writing() as connection:
            if new_role:
                Users(connection).add(User(name, UserRole(new_role)), password_hash)
            else:
                Users(connection).set_password(name, password_hash)
    typer.echo(f"added the {new_role} {name}" if new_role else f"{name} has a new password", err=True)


def _password(name: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(f"Password for {name}", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")

"""The routes, put together behind the gate."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from rulestream.console import api
from rulestream.console.accounts import Credentials, User, UserRole, Users
from rulestream.console.context import Console
from rulestream.console.middleware import FAILURES, auth_middleware, check_csrf, error_response
from rulestream.console.pages import (
    account,
    administration,
    checks,
    editor,
    findings,
    health,
    login,
    new_check,
    overview,
    profiles,
    references,
    rulesets,
    violations,
)
from rulestream.console.rendering import link
from rulestream.errors import SetupError
from rulestream.mart.database import Mart
from rulestream.settings.file import SettingsFile

PAGES = (
    *(health, login, account, administration),
    *(overview, violations, findings),
    *(rulesets, editor, checks, new_check, profiles, references),
)


def application(console: Console) -> FastAPI:
    app = FastAPI(
        title="rulestream",
        version="1",
        summary="The read side of the console. Send a token as `Authorization: Bearer TOKEN`.",
        openapi_url="/api/openapi.json",
        # Their pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(check_csrf)],
        exception_handlers=dict.fromkeys(FAILURES, error_response),  # type: ignore[arg-type]
    )
    app.state.console = console
    app.middleware("http")(auth_middleware)
    for module in PAGES:
        app.include_router(module.router, include_in_schema=False)
    app.include_router(api.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return app


_LINK_LASTS = timedelta(hours=1)
_SECONDS_TO_FINISH = 10


@dataclass(frozen=True)
class RunningConsole:
    url: str
    mart: Mart
    thread: threading.Thread

    def login_link(self, name: str, page: str = "/") -> str:
        """Works once, within an hour. An unknown name becomes an administrator without a password."""
        with self.mart.writing() as connection:
            if all(user.name != name for user in Users(connection).all()):
                Users(connection).add(User(name, UserRole.ADMINISTRATOR), None)
            return self.url + link("login", key=Credentials(connection, "link").issue(name, _LINK_LASTS), next=page)


@contextmanager
def serving(file: SettingsFile, host: str, port: int) -> Iterator[RunningConsole]:
    """Takes connections from the start of the block. Port 0 picks a free one. Raises SetupError."""
    with Mart.of(file) as mart:
        console = Console.of(file, mart)
        config = uvicorn.Config(
            application(console),
            log_config=None,
            # An address may hold a record's key, or a login link's secret.
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            forwarded_allow_ips=console.settings.proxies,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        with _listening(host, port) as listener:
            server = uvicorn.Server(config)
            thread = threading.Thread(target=server.run, args=([listener],), name="console", daemon=True)
            url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            thread.start()
            try:
                yield RunningConsole(url, mart, thread)
            finally:
                server.should_exit = True
                thread.join()


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SetupError(f"cannot listen on {host}:{port}: {error.strerror}; change --host or --port") from None
    # Connections inherit it. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

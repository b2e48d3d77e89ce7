"""Assembles the FastAPI application, and serves it from a thread."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy import select

from rulestream.console import api
from rulestream.console.accounts import Credentials, User, UserRole, Users
from rulestream.console.context import Console, RequestContext
from rulestream.console.middleware import EXPECTED_ERRORS, auth_middleware, check_csrf, error_response
from rulestream.console.pages import (
    accounts,
    checks,
    editor,
    findings,
    monitors,
    new_check,
    overview,
    pipelines,
    profiles,
    silences,
    violations,
)
from rulestream.console.rendering import link
from rulestream.errors import SetupError
from rulestream.mart.database import Mart
from rulestream.settings.file import SettingsFile

_LOGIN_LINK_LIFETIME = timedelta(hours=1)
_SHUTDOWN_SECONDS = 10

_probes = APIRouter()

PAGE_ROUTERS = (
    _probes,
    *(module.router for module in (accounts, overview, violations, findings, editor, checks, new_check, profiles)),
    *(module.router for module in (monitors, pipelines, silences)),
)


@_probes.get("/healthz")
async def alive() -> Response:
    return PlainTextResponse("ok\n")


@_probes.get("/readyz")
def ready(request: Request) -> Response:
    with RequestContext(request).mart.reading() as connection:
        connection.execute(select(1))
    return PlainTextResponse("ok\n")


def application(console: Console) -> FastAPI:
    app = FastAPI(
        title="rulestream",
        version="1",
        summary="The console's read-only API. Send a token as `Authorization: Bearer TOKEN`.",
        openapi_url="/api/openapi.json",
        # Their pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(check_csrf)],
        exception_handlers=dict.fromkeys(EXPECTED_ERRORS, error_response),  # type: ignore[arg-type]
    )
    app.state.console = console
    app.middleware("http")(auth_middleware)
    for router in PAGE_ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.include_router(api.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return app


@dataclass(frozen=True)
class RunningConsole:
    url: str
    mart: Mart
    thread: threading.Thread

    def login_link(self, name: str, page: str = "/") -> str:
        """Returns a one-time URL, valid for an hour. An unknown name becomes an administrator without a password."""
        with self.mart.writing() as connection:
            if all(user.name != name for user in Users(connection).all()):
                Users(connection).add(User(name, UserRole.ADMINISTRATOR), None)
            secret = Credentials(connection, "link").issue(name, _LOGIN_LINK_LIFETIME)
        return self.url + link("login", key=secret, next=page)


@contextmanager
def serving(file: SettingsFile, host: str, port: int) -> Iterator[RunningConsole]:
    """Accepts connections from the start of the block. Port 0 picks a free one. Raises SetupError."""
    with Mart.of(file) as mart:
        console = Console.of(file, mart)
        config = uvicorn.Config(
            application(console),
            log_config=None,
            # A URL may hold a record's key, or a login link's secret.
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            forwarded_allow_ips=console.settings.proxies,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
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
                console.close()


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SetupError(f"cannot listen on {host}:{port}: {error.strerror}; change --host or --port") from None
    # Connections inherit it. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

"""Serves the console from a thread."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import uvicorn

from rulestream.console.accounts.keys import Keys
from rulestream.console.accounts.users import Role, User, Users
from rulestream.console.app import application
from rulestream.console.console import Console
from rulestream.console.web.spelling import link
from rulestream.errors import SetupError
from rulestream.mart.database import Mart
from rulestream.settings.file import SettingsFile

_LINK_LASTS = timedelta(hours=1)
_SECONDS_TO_FINISH = 10


@dataclass(frozen=True)
class Served:
    url: str
    mart: Mart
    thread: threading.Thread

    def login_link(self, name: str, page: str = "/") -> str:
        """Works once, within an hour. An unknown name becomes an administrator without a password."""
        with self.mart.writing() as connection:
            if all(user.name != name for user in Users(connection).all()):
                Users(connection).add(User(name, Role.ADMINISTRATOR), None)
            return self.url + link("login", key=Keys(connection, "link").issue(name, _LINK_LASTS), next=page)


@contextmanager
def serving(file: SettingsFile, host: str, port: int) -> Iterator[Served]:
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
                yield Served(url, mart, thread)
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

"""The console's shared state, and the request context.

A route takes its context as `Viewer`, `Editor` or `Administrator`, which is the role that it requires.
"""

import pathlib
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, unquote, urlencode

from fastapi import Depends, Form, HTTPException, Path, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import Connection

from rulestream.checks.project import CheckProject
from rulestream.console.accounts import User, digest_of
from rulestream.console.redrives import Redrives
from rulestream.console.rendering import render
from rulestream.console.settings import ConsoleSettings
from rulestream.console.status import StatusCache
from rulestream.console.topic_views import TopicViews
from rulestream.findings.outbox import Outbox
from rulestream.mart.database import Mart
from rulestream.mart.freshness import Freshness, freshness
from rulestream.mart.load.loader import loaded_topics
from rulestream.mart.settings import MartSettings, mart_settings
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import PipelineSettings, Settings

SESSION_COOKIE = "rulestream_session"
LARGEST_ID = 2**63 - 1

_NOTICE_COOKIE = "rulestream_notice"
_MAX_NOTICE = 300

Found = TypeVar("Found")
RowId = Annotated[int, Path(ge=0, le=LARGEST_ID)]
Text = Annotated[str, Form()]


@dataclass(frozen=True, kw_only=True)
class Console:
    """The state that all requests share."""

    folder: pathlib.Path
    settings: ConsoleSettings
    pipeline_settings: Settings | None
    """None if there are no pipelines."""
    mart: Mart
    mart_settings: MartSettings
    checks: CheckProject
    outbox: Outbox
    status: StatusCache
    topics: TopicViews
    redrives: Redrives

    @classmethod
    def of(cls, file: SettingsFile, mart: Mart) -> "Console":
        """Connects to nothing. Raises SetupError."""
        file.load_plugins()
        pipeline_settings = file.settings if file.has("pipelines") else None
        status = StatusCache(file.settings if file.has("kafka") else None)
        return cls(
            folder=file.folder,
            settings=file.section("console", ConsoleSettings) if file.has("console") else ConsoleSettings(),
            pipeline_settings=pipeline_settings,
            mart=mart,
            mart_settings=mart_settings(file),
            checks=CheckProject.of(file, mart),
            outbox=Outbox.of(file, mart),
            status=status,
            topics=TopicViews(status),
            redrives=Redrives(status),
        )

    def close(self) -> None:
        self.redrives.close()
        self.topics.close()
        self.status.close()

    @property
    def pipelines(self) -> dict[str, PipelineSettings]:
        return {each.name: each for each in self.pipeline_settings.pipelines} if self.pipeline_settings else {}

    def freshness(self, connection: Connection, pipeline: str | None) -> Freshness:
        shared = self.pipeline_settings
        groups = [shared.group("mart", part) for part in loaded_topics(shared)] if shared else None
        return freshness(connection, pipeline, groups)


class RequestContext:
    """One request: who makes it, and the ways to respond."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.console: Console = request.app.state.console
        self.mart: Mart = self.console.mart
        self.secret = request.cookies.get(SESSION_COOKIE, "")

    @property
    def is_logged_in(self) -> bool:
        return self.request.state.user is not None

    @property
    def user(self) -> User:
        user: User = self.request.state.user
        return user

    @property
    def csrf(self) -> str:
        return digest_of(f"csrf {self.secret}")

    @property
    def client(self) -> str:
        return self.request.client.host if self.request.client else ""

    @property
    def url(self) -> str:
        return self.url_with()

    def url_with(self, path: str | None = None, **changes: object) -> str:
        """Returns this page's URL, or another's, with this request's query and the changes. None removes a key."""
        kept = [(key, value) for key, value in self.request.query_params.multi_items() if key not in changes and value]
        query = urlencode(kept + [(key, value) for key, value in changes.items() if value is not None], doseq=True)
        return (path or quote(self.request.scope["path"])) + (f"?{query}" if query else "")

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        """A page that answers a form gives the `address` that Back and Reload should fetch instead of posting again."""
        notice = unquote(self.request.cookies.get(_NOTICE_COOKIE, ""))
        response = HTMLResponse(render(template, context=self, notice=notice, **values), status)
        if notice:
            response.delete_cookie(_NOTICE_COOKIE)
        return response

    def redirect(self, url: str, notice: str = "") -> Response:
        """The next page shows the notice."""
        response = RedirectResponse(url, 303)
        if notice:
            self.set_cookie(response, _NOTICE_COOKIE, quote(notice[:_MAX_NOTICE], safe=""), 60)
        return response

    def set_cookie(self, response: Response, name: str, value: str, seconds: int | None = None) -> None:
        # Lax, not strict, so that a link in an alert opens without another login.
        response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=self.request.url.is_secure)


def or_404(value: Found | None, message: str) -> Found:
    if value is None:
        raise HTTPException(404, message)
    return value


def _editor(context: Annotated[RequestContext, Depends()]) -> RequestContext:
    if not context.user.may_edit:
        raise HTTPException(403, "This is for editors and administrators. Ask an administrator for that role.")
    return context


def _administrator(context: Annotated[RequestContext, Depends()]) -> RequestContext:
    if not context.user.is_administrator:
        raise HTTPException(403, "This is for administrators.")
    return context


Viewer = Annotated[RequestContext, Depends()]
Editor = Annotated[RequestContext, Depends(_editor)]
Administrator = Annotated[RequestContext, Depends(_administrator)]

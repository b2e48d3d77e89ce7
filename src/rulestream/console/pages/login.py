"""Logging in and out."""

import logging
import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from rulestream.console.accounts import (
    Credentials,
    TooManyAttemptsError,
    Users,
    digest_of,
    is_right_password,
    new_secret,
    normalize_name,
)
from rulestream.console.context import SESSION_COOKIE, RequestContext, Text, Viewer

log = logging.getLogger(__name__)
router = APIRouter()

Wanted = Annotated[str, Query(alias="next")]

# Browsers take `//host` and `/\host` for another site, and drop tabs and line ends before they look.
_OWN_PAGE = re.compile(r"/(?!/)[!-\[\]-~]*")


@router.get("/login")
def login_page(request: Request, wanted: Wanted = "/", key: str = "") -> Response:
    visit = RequestContext(request)
    if not key:
        return _form(visit)
    with visit.mart.writing() as connection:
        user = Credentials(connection, "link").use_up(key)
    if user is None:
        return _form(visit, 401, "This link has been used, or has expired.")
    return start_session(visit, user.name, wanted)


@router.post("/login")
def log_in(request: Request, wanted: Wanted = "/", name: Text = "", password: Text = "") -> Response:
    visit, name = RequestContext(request), normalize_name(name)
    try:
        if is_right_password(visit.mart, name, password, visit.client):
            return start_session(visit, name, wanted)
    except TooManyAttemptsError as error:
        return _form(visit, 429, str(error), name)
    log.warning("a login from %s failed", visit.client)
    return _form(visit, 401, "The name or the password is wrong.", name)


@router.post("/logout")
def log_out(visit: Viewer) -> Response:
    with visit.mart.writing() as connection:
        Credentials(connection, "session").revoke(visit.user.name, digest_of(visit.secret))
    response = visit.go("/login")
    response.delete_cookie(SESSION_COOKIE)
    return response


def start_session(visit: RequestContext, name: str, page: str, notice: str = "") -> Response:
    lasts = visit.console.settings.session
    with visit.mart.writing() as connection:
        secret = Credentials(connection, "session").issue(name, lasts)
    log.info("%s logged in from %s", name, visit.client)
    response = visit.go(page if _OWN_PAGE.fullmatch(page) else "/", notice)
    visit.set_cookie(response, SESSION_COOKIE, secret, int(lasts.total_seconds()))
    return response


def _form(visit: RequestContext, status: int = 200, problem: str = "", name: str = "") -> Response:
    with visit.mart.reading() as connection:
        has_users = bool(Users(connection).all())
    # A cookie that stands for nobody gives the form its token.
    is_new, visit.secret = not visit.secret, visit.secret or new_secret()
    response = visit.page("login", status, problem=problem, name=name, has_users=has_users)
    if is_new:
        visit.set_cookie(response, SESSION_COOKIE, visit.secret)
    return response

"""Logging in and out, a user's own password and tokens, and the administration of users and connections."""

import logging
import re
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from rulestream.console.accounts import (
    MIN_PASSWORD_LENGTH,
    Credentials,
    TooManyAttemptsError,
    User,
    UserRole,
    Users,
    authenticate,
    digest_of,
    hash_password,
    new_secret,
    normalize_name,
)
from rulestream.console.context import SESSION_COOKIE, Administrator, RequestContext, Text, Viewer
from rulestream.errors import OutageError, SetupError
from rulestream.formatting import counted

log = logging.getLogger(__name__)
router = APIRouter()

NextUrl = Annotated[str, Query(alias="next")]
Again = Annotated[str | None, Form()]
"""The password typed a second time. Browsers require it, and a script may leave it out."""

_TOKEN_COOKIE = "rulestream_new_token"
# Browsers take `//host` and `/\host` for another site, and drop tabs and line ends before they look.
_OWN_PAGE = re.compile(r"/(?!/)[!-\[\]-~]*")


@router.get("/login")
def login_page(request: Request, next_url: NextUrl = "/", key: str = "") -> Response:
    context = RequestContext(request)
    if not key:
        return _login_page(context)
    with context.mart.writing() as connection:
        user = Credentials(connection, "link").redeem(key)
    if user is None:
        return _login_page(context, 401, "This link has been used, or has expired.")
    return _start_session(context, user.name, next_url)


@router.post("/login")
def log_in(request: Request, next_url: NextUrl = "/", name: Text = "", password: Text = "") -> Response:
    context, name = RequestContext(request), normalize_name(name)
    try:
        if authenticate(context.mart, name, password, context.client):
            return _start_session(context, name, next_url)
    except TooManyAttemptsError as error:
        return _login_page(context, 429, str(error), name)
    log.warning("a login from %s failed", context.client)
    return _login_page(context, 401, "The name or the password is wrong.", name)


@router.post("/logout")
def log_out(context: Viewer) -> Response:
    with context.mart.writing() as connection:
        Credentials(connection, "session").revoke(context.user.name, digest_of(context.secret))
    response = context.redirect("/login")
    response.delete_cookie(SESSION_COOKIE)
    return response


def _start_session(context: RequestContext, name: str, page: str, notice: str = "") -> Response:
    lifetime = context.console.settings.session
    with context.mart.writing() as connection:
        secret = Credentials(connection, "session").issue(name, lifetime)
    log.info("%s logged in from %s", name, context.client)
    response = context.redirect(page if _OWN_PAGE.fullmatch(page) else "/", notice)
    context.set_cookie(response, SESSION_COOKIE, secret, int(lifetime.total_seconds()))
    return response


def _login_page(context: RequestContext, status: int = 200, problem: str = "", name: str = "") -> Response:
    with context.mart.reading() as connection:
        has_users = bool(Users(connection).all())
    # An anonymous cookie gives the form its CSRF token.
    is_new, context.secret = not context.secret, context.secret or new_secret()
    response = context.render("login", status, problem=problem, name=name, has_users=has_users)
    if is_new:
        context.set_cookie(response, SESSION_COOKIE, context.secret)
    return response


@router.get("/account")
def account(context: Viewer) -> Response:
    response = _account_page(context, token=context.request.cookies.get(_TOKEN_COOKIE, ""))
    response.delete_cookie(_TOKEN_COOKIE)
    return response


@router.post("/account/password")
def change_password(context: Viewer, old: Text = "", new: Text = "", again: Again = None) -> Response:
    name = context.user.name
    if not authenticate(context.mart, name, old, context.client):
        return _account_page(context, problem="The current password is wrong.")
    try:
        password_hash = _hash_confirmed(new, again)
    except SetupError as error:
        return _account_page(context, problem=str(error))
    with context.mart.writing() as connection:
        Users(connection).set_password(name, password_hash)
    return _start_session(
        context, name, "/account", "Your password is changed. Your other sessions and tokens have ended."
    )


@router.post("/account/tokens")
def add_token(
    context: Viewer, label: Annotated[str, Form(max_length=100)], days: Annotated[int, Form(ge=0, le=3650)] = 90
) -> Response:
    with context.mart.writing() as connection:
        token = Credentials(connection, "token").issue(context.user.name, timedelta(days=days), label)
    # The next page shows it once, and can be reloaded without making another.
    response = context.redirect("/account")
    context.set_cookie(response, _TOKEN_COOKIE, token, 60)
    return response


@router.post("/account/tokens/revoke")
def revoke_token(context: Viewer, digest: Text) -> Response:
    with context.mart.writing() as connection:
        Credentials(connection, "token").revoke(context.user.name, digest)
    return context.redirect("/account", "The token is revoked.")


def _account_page(context: RequestContext, problem: str = "", token: str = "") -> Response:
    with context.mart.reading() as connection:
        tokens = Credentials(connection, "token").of(context.user.name)
    routes = {path: each["get"] for path, each in context.request.app.openapi()["paths"].items()}
    values = {"tokens": tokens, "token": token, "routes": routes, "shortest": MIN_PASSWORD_LENGTH}
    return context.render("account", 422 if problem else 200, address="/account", problem=problem, **values)


@router.get("/users")
def users(context: Administrator) -> Response:
    return _users_page(context)


@router.post("/users")
def add_user(
    context: Administrator, name: Text, role: Annotated[UserRole, Form()], password: Text = "", again: Again = None
) -> Response:
    user = User(normalize_name(name), role)
    try:
        password_hash = _hash_confirmed(password, again)
        with context.mart.writing() as connection:
            Users(connection).add(user, password_hash)
    except SetupError as error:
        return _users_page(context, str(error), User(name, role))
    return _log_and_redirect(context, f"added the {role} {user.name}")


@router.post("/users/{name}/role")
def set_role(context: Administrator, name: str, role: Annotated[UserRole, Form()]) -> Response:
    with context.mart.writing() as connection:
        Users(connection).set_role(_other_user(context, name), role)
    return _log_and_redirect(context, f"gave {name} the role {role}")


@router.post("/users/{name}/password")
def set_password(context: Administrator, name: str, password: Text = "", again: Again = None) -> Response:
    try:
        password_hash = _hash_confirmed(password, again)
        with context.mart.writing() as connection:
            Users(connection).set_password(_other_user(context, name), password_hash)
    except SetupError as error:
        return _users_page(context, f"{name} keeps the old password: {error}")
    return _log_and_redirect(context, f"gave {name} a new password")


@router.post("/users/{name}/remove")
def remove_user(context: Administrator, name: str) -> Response:
    with context.mart.writing() as connection:
        Users(connection).remove(_other_user(context, name))
    return _log_and_redirect(context, f"removed {name}")


@router.get("/connections")
def connections(context: Administrator) -> Response:
    return context.render("connections", tested={})


@router.post("/connections")
def try_connection(context: Administrator, name: Text) -> Response:
    database = context.console.checks.databases.named(name)
    try:
        outcome = "PASS", f"Connected; it has {counted(len(database.tables()), 'table')}."
    except (SetupError, OutageError) as error:
        outcome = "FAIL", str(error)
    return context.render("connections", address="/connections", tested={name: outcome})


def _hash_confirmed(password: str, again: str | None) -> str:
    if again not in (None, password):
        raise SetupError("the two passwords differ; type the same one twice")
    return hash_password(password)


def _other_user(context: RequestContext, name: str) -> str:
    """Administrators cannot change their own accounts here, so that one always remains."""
    if name == context.user.name:
        raise SetupError("ask another administrator to change your own account")
    return name


def _log_and_redirect(context: RequestContext, action: str) -> Response:
    log.info("%s %s", context.user.name, action)
    return context.redirect("/users", f"You {action}.")


def _users_page(context: RequestContext, problem: str = "", rejected: User | None = None) -> Response:
    with context.mart.reading() as connection:
        known = Users(connection).all()
    values = {"users": known, "roles": list(UserRole), "rejected": rejected, "shortest": MIN_PASSWORD_LENGTH}
    return context.render("users", 422 if problem else 200, address="/users", problem=problem, **values)

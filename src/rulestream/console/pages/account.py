"""One's own password and API tokens."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Response

from rulestream.console.accounts import SHORTEST_PASSWORD, Credentials, Users, hash_password, is_right_password
from rulestream.console.context import RequestContext, Text, Viewer
from rulestream.console.pages.login import start_session
from rulestream.errors import SetupError

router = APIRouter(prefix="/account")


@router.get("")
def account(visit: Viewer) -> Response:
    return _page(visit)


@router.post("/password")
def change_password(visit: Viewer, old: Text = "", new: Text = "") -> Response:
    name = visit.user.name
    if not is_right_password(visit.mart, name, old, visit.client):
        return _page(visit, problem="The current password is wrong.")
    try:
        password_hash = hash_password(new)
    except SetupError as error:
        return _page(visit, problem=str(error))
    with visit.mart.writing() as connection:
        Users(connection).set_password(name, password_hash)
    return start_session(
        visit, name, "/account", "Your password is changed. Your other sessions and tokens have ended."
    )


@router.post("/tokens")
def add_token(
    visit: Viewer, label: Annotated[str, Form(max_length=100)], days: Annotated[int, Form(ge=0, le=3650)] = 90
) -> Response:
    with visit.mart.writing() as connection:
        token = Credentials(connection, "token").issue(visit.user.name, timedelta(days=days), label)
    return _page(visit, token=token)


@router.post("/tokens/revoke")
def revoke_token(visit: Viewer, digest: Text) -> Response:
    with visit.mart.writing() as connection:
        Credentials(connection, "token").revoke(visit.user.name, digest)
    return visit.go("/account", "The token is revoked.")


def _page(visit: RequestContext, problem: str = "", token: str = "") -> Response:
    with visit.mart.reading() as connection:
        tokens = Credentials(connection, "token").of(visit.user.name)
    routes = {path: each["get"] for path, each in visit.request.app.openapi()["paths"].items()}
    values = {"tokens": tokens, "token": token, "routes": routes, "shortest": SHORTEST_PASSWORD}
    return visit.page("account", 422 if problem else 200, problem=problem, **values)

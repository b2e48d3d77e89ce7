"""Users and database connections."""

import logging
from typing import Annotated

from fastapi import APIRouter, Form, Response

from rulestream.console.accounts import SHORTEST_PASSWORD, User, UserRole, Users, hash_password, normalize_name
from rulestream.console.context import Administrator, RequestContext, Text
from rulestream.errors import OutageError, SetupError
from rulestream.formatting import counted

log = logging.getLogger(__name__)
router = APIRouter()


@router.get("/users")
def users(visit: Administrator) -> Response:
    return _users_page(visit)


@router.post("/users")
def add_user(visit: Administrator, name: Text, role: Annotated[UserRole, Form()], password: Text = "") -> Response:
    user = User(normalize_name(name), role)
    try:
        password_hash = hash_password(password)
        with visit.mart.writing() as connection:
            Users(connection).add(user, password_hash)
    except SetupError as error:
        return _users_page(visit, str(error))
    return _done(visit, f"added the {role} {user.name}")


@router.post("/users/{name}/role")
def set_role(visit: Administrator, name: str, role: Annotated[UserRole, Form()]) -> Response:
    with visit.mart.writing() as connection:
        Users(connection).set_role(_another(visit, name), role)
    return _done(visit, f"gave {name} the role {role}")


@router.post("/users/{name}/password")
def set_password(visit: Administrator, name: str, password: Text = "") -> Response:
    password_hash = hash_password(password)
    with visit.mart.writing() as connection:
        Users(connection).set_password(_another(visit, name), password_hash)
    return _done(visit, f"gave {name} a new password")


@router.post("/users/{name}/remove")
def remove_user(visit: Administrator, name: str) -> Response:
    with visit.mart.writing() as connection:
        Users(connection).remove(_another(visit, name))
    return _done(visit, f"removed {name}")


@router.get("/connections")
def connections(visit: Administrator) -> Response:
    return visit.page("connections", tested={})


@router.post("/connections")
def try_connection(visit: Administrator, name: Text) -> Response:
    database = visit.console.checks.databases.named(name)
    try:
        outcome = "PASS", f"Connected; it has {counted(len(database.tables()), 'table')}."
    except (SetupError, OutageError) as error:
        outcome = "FAIL", str(error)
    return visit.page("connections", tested={name: outcome})


def _another(visit: RequestContext, name: str) -> str:
    """So that an administrator is always left."""
    if name == visit.user.name:
        raise SetupError("ask another administrator to change your own account")
    return name


def _done(visit: RequestContext, deed: str) -> Response:
    log.info("%s %s", visit.user.name, deed)
    return visit.go("/users", f"You {deed}.")


def _users_page(visit: RequestContext, problem: str = "") -> Response:
    with visit.mart.reading() as connection:
        known = Users(connection).all()
    status = 422 if problem else 200
    return visit.page("users", status, users=known, roles=list(UserRole), problem=problem, shortest=SHORTEST_PASSWORD)

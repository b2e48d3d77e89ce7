"""The routes, put together behind the gate."""

from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from rulestream.console import api
from rulestream.console.console import Console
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
from rulestream.console.web.gate import gate, refuse_forgery
from rulestream.console.web.troubles import FAILURES, trouble_page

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
        dependencies=[Depends(refuse_forgery)],
        exception_handlers=dict.fromkeys(FAILURES, trouble_page),  # type: ignore[arg-type]
    )
    app.state.console = console
    app.middleware("http")(gate)
    for module in PAGES:
        app.include_router(module.router, include_in_schema=False)
    app.include_router(api.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return app

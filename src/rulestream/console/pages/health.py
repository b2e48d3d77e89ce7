"""For probes."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from sqlalchemy import select

from rulestream.console.context import RequestContext

router = APIRouter()


@router.get("/healthz")
async def alive() -> Response:
    return PlainTextResponse("ok\n")


@router.get("/readyz")
def ready(request: Request) -> Response:
    with RequestContext(request).mart.reading() as connection:
        connection.execute(select(1))
    return PlainTextResponse("ok\n")

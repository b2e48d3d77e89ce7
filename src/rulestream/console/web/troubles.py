"""What each kind of failure looks like: a page for people, and JSON for the API."""

import logging
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from rulestream.console.accounts.attempts import TooManyAttemptsError
from rulestream.console.web.visit import Visit
from rulestream.errors import OutageError, SetupError

log = logging.getLogger(__name__)

FAILURES = (HTTPException, RequestValidationError, SetupError, OutageError, TooManyAttemptsError)


def is_api(request: Request) -> bool:
    return str(request.scope["path"]).startswith("/api/")


def trouble_page(request: Request, error: Exception) -> Response:
    visit = Visit(request)
    status, message = _told(error)
    if isinstance(error, SetupError | OutageError) and not visit.is_known:
        log.warning("%s", error)
        status, message = 503, "The console cannot use its database just now. Its log says why."
    if is_api(request):
        response: Response = JSONResponse({"detail": message}, status)
    else:
        response = visit.page("trouble", status, title=HTTPStatus(status).phrase.capitalize(), message=message)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def _told(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, "There is no such page." if error.detail == "Not Found" else error.detail
        case RequestValidationError():
            return 422, "\n".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        case SetupError():
            return 422, str(error)
        case OutageError():
            return 503, str(error)
        case TooManyAttemptsError():
            return 429, str(error)
    return 500, "The console has met a fault of its own. Its log has the details."

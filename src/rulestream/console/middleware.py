"""What wraps every route: authentication, CSRF checks, a size limit, security headers and error responses."""

import hmac
import logging
from http import HTTPStatus
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.base import RequestResponseEndpoint

from rulestream.console.accounts import Credentials, TooManyAttemptsError, User, digest_of
from rulestream.console.context import SESSION_COOKIE, RequestContext
from rulestream.errors import OutageError, SetupError, describe_unexpected

log = logging.getLogger(__name__)

EXPECTED_ERRORS = (HTTPException, RequestValidationError, SetupError, OutageError, TooManyAttemptsError)
OPEN_PATHS = frozenset({"/login", "/healthz", "/readyz", "/static/console.css", "/static/icon.svg"})

_MAX_BODY_BYTES = 1_000_000
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


async def auth_middleware(request: Request, route: RequestResponseEndpoint) -> Response:
    request.state.user = None
    try:
        response = await _authenticate_and_route(request, route)
    except Exception as error:
        if not isinstance(error, EXPECTED_ERRORS):
            log.error("cannot serve %s %s: %s", request.method, request.url.path, describe_unexpected(error))
        response = error_response(request, error)
    response.headers.update(_SECURITY_HEADERS)
    is_static = request.scope["path"].startswith("/static/")
    response.headers["Cache-Control"] = "no-cache" if is_static else "no-store"
    return response


async def check_csrf(request: Request) -> None:
    """A form must include the token that belongs to its cookie, which no other site can read."""
    if request.method in ("GET", "HEAD"):
        return
    context, sent = RequestContext(request), str((await request.form()).get("csrf", ""))
    is_foreign = request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none")
    if is_foreign or not context.secret or not hmac.compare_digest(digest_of(sent), digest_of(context.csrf)):
        raise HTTPException(403, "This form has expired, or is not from this console. Load its page again.")


async def _authenticate_and_route(request: Request, route: RequestResponseEndpoint) -> Response:
    if request.scope["path"] not in OPEN_PATHS:
        request.state.user = await run_in_threadpool(_user_of, request)
        if request.state.user is None:
            return _login_required(request)
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > _MAX_BODY_BYTES:
        raise HTTPException(413, "The console takes forms of up to 1 MB. Change a larger file where it is kept.")
    return await route(request)


def _user_of(request: Request) -> User | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    has_token = is_api(request) and scheme.lower() == "bearer"
    if not (secret := token.strip() if has_token else request.cookies.get(SESSION_COOKIE)):
        return None
    with RequestContext(request).mart.reading() as connection:
        return Credentials(connection, "token" if has_token else "session").user_of(secret)


def _login_required(request: Request) -> Response:
    if is_api(request):
        raise HTTPException(401, "Send a token as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})
    if request.method != "GET":
        raise HTTPException(401, "Your session has ended. Log in again in another tab, and copy your change over.")
    next_url = RequestContext(request).url
    return RedirectResponse("/login" + (f"?{urlencode({'next': next_url})}" if next_url != "/" else ""), 303)


def is_api(request: Request) -> bool:
    return str(request.scope["path"]).startswith("/api/")


def error_response(request: Request, error: Exception) -> Response:
    """Returns JSON for the API, and otherwise a page."""
    context = RequestContext(request)
    status, message = _status_and_message(error)
    if isinstance(error, SetupError | OutageError) and not context.is_logged_in:
        log.warning("%s", error)
        status, message = 503, "The console cannot use its database just now. Its log says why."
    if is_api(request):
        response: Response = JSONResponse({"detail": message}, status)
    else:
        title = "That did not work" if status == 422 else HTTPStatus(status).phrase.capitalize()
        response = context.render("error", status, title=title, message=message)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def _status_and_message(error: Exception) -> tuple[int, str]:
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
    return 500, "The console had an internal error. Its log has the details."

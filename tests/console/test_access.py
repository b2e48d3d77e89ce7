"""Every route, with no session and with each role."""

import re

import pytest

from rulestream.console import api
from rulestream.console.server import PAGE_ROUTERS
from rulestream.monitors.series import Series
from tests.console.site import Site, field

ROLES = ["viewer", "editor", "administrator"]
OPEN = {"GET /login", "POST /login", "GET /healthz", "GET /readyz", "GET /static/console.css", "GET /static/icon.svg"}
FOR_VIEWERS = {"POST /logout", "POST /account/password", "POST /account/tokens", "POST /account/tokens/revoke"}
ROUTES = sorted(
    {
        f"{method} {route.path}"
        for each in (*PAGE_ROUTERS, api.router)
        for route in each.routes
        for method in route.methods
    }
    | {"GET /api/openapi.json", "GET /static/editor.js", "GET /static/forms.js"}
    | {"GET /static/code.js", "GET /static/editor.css"}
    | OPEN
)


def least_role(route):
    """Stated apart from the code: whatever changes something is for editors, unless it is listed."""
    if route in OPEN | FOR_VIEWERS:
        return "viewer"
    if re.match(r"\w+ /(users|connections)", route):
        return "administrator"
    return "editor" if re.match(r"POST |GET /(edit|history|running|checks/new)|.*/reference", route) else "viewer"


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.serve().fill()
        dry_run = site.client("editor", "on-call").submit("/pipelines/orders/redrives")
        site.redrive_id = dry_run.headers["location"].rpartition("/")[2]
        yield site


def address(site, route):
    with site.mart.reading() as connection:
        finding = connection.exec_driver_sql("SELECT id FROM findings").scalar()
    names = {"/users": "nobody", "/checks/new": "pattern", "/checks/history": "phones", "/profiles": "feed"}
    name = next((name for start, name in names.items() if start in route), "orders.yaml")
    steps = {"pipeline": "orders", "rule": "quantity", "topic": "raw", "partition": 0, "offset": 0, "kind": "rules"}
    steps["series_id"] = Series("volume", "web").id
    if "{redrive_id}" in route:
        steps["redrive_id"] = site.redrive_id
    path = route.split()[1].replace(":path", "").format(**steps, name=name, run_id=1, finding_id=finding)
    extra = {"/edit/checks": "&name=own", "/api/v1/keys": "&key=web", "/api/v1/cause": "&rule=quantity"}
    return f"{path}?field=qty&number=1&path=Sales&by=channel" + extra.get(path, "")


def test_without_a_session_only_the_login_its_files_and_health_answer(full):
    stranger = full.stranger()
    stranger.get("/login")
    for route in [*ROUTES, "GET /no/such/page", "GET /docs", "GET /static/no.css"]:
        path = address(full, route)
        answer = stranger.get(path) if route.startswith("GET") else stranger.submit(path)
        if route in OPEN:
            assert answer.status_code == (401 if route == "POST /login" else 200), route
        elif route.startswith("GET") and "/api/" not in route:
            assert (answer.status_code, answer.next_request.url.path, answer.text) == (303, "/login", ""), route
        else:
            assert answer.status_code == 401, route


@pytest.mark.parametrize("role", ROLES)
def test_each_role_has_its_routes_and_no_others(full, role):
    client = full.client(role)
    # What changes the data that others need comes last, and logging out last of all.
    for route in sorted(ROUTES, key=lambda route: (route == "POST /logout", route)):
        path = address(full, route)
        answer = client.get(path, follow_redirects=True) if route.startswith("GET") else client.submit(path)
        if ROLES.index(role) < ROLES.index(least_role(route)):
            assert answer.status_code == 403, route
        elif route.startswith("GET"):
            assert answer.status_code == 200, route
        else:
            assert answer.status_code in ((401,) if route == "POST /login" else (200, 303, 404, 422)), route


def test_no_form_is_taken_without_its_token(full):
    client, other = full.client("administrator", "ada"), full.client("administrator", "bo")
    theirs, ours = field(other.get("/account"), "csrf"), field(client.get("/account"), "csrf")
    for route in (route for route in ROUTES if route.startswith("POST")):
        path = address(full, route)
        assert client.post(path).status_code == 403, route
        assert client.post(path, data={"csrf": theirs}).status_code == 403, route
        assert client.post(path, data={"csrf": ours}, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403, route


def test_a_token_reads_the_api_and_nothing_else_until_it_is_revoked(full):
    owner, script = full.client("administrator", "cy"), full.stranger()
    made = owner.get(owner.submit("/account/tokens", label="reports").headers["location"])
    script.headers["Authorization"] = "Bearer " + re.search('id="token">([^<]+)', made.text)[1]
    for route in set(ROUTES) - OPEN:
        answer = script.request(route.split()[0], address(full, route))
        assert answer.status_code in ((200,) if "/api/" in route else (303, 401)), route
    owner.submit("/account/tokens/revoke", digest=field(made, "digest"))
    assert script.get("/api/v1/indicators").status_code == 401


def test_every_answer_has_the_strict_policy_and_no_page_needs_more(full):
    client = full.client("administrator", "di")
    for route in [*(route for route in ROUTES if route.startswith("GET")), "GET /no/such/page"]:
        answer = client.get(address(full, route))
        policy = answer.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';"), route
        if "html" in answer.headers.get("Content-Type", ""):
            assert not re.search(r'<style|<script>| style=| on\w+="|(src|href)="(\w+:)?//', answer.text), route


def test_an_oversized_form_is_rejected(full):
    assert full.stranger().post("/login", data={"name": "x" * 1_000_000}).status_code == 413

from datetime import UTC, datetime, timedelta

import httpx
import pytest
from sqlalchemy import select, update

from rulestream.console import accounts
from rulestream.mart.tables import console_attempts, console_keys, console_users
from tests.console.site import PASSWORD, Site, field, words
from tests.support.command import rulestream
from tests.support.waiting import free_port


def turn_back(site, table, column):
    with site.mart.writing() as connection:
        connection.execute(update(table).values({column: datetime.now(UTC) - timedelta(minutes=16)}))


def test_the_command_adds_a_user_who_can_log_in(site, start):
    site.file.write_text("mart: {url: 'sqlite:///quality.db'}\n")
    settings = site.folder / "settings.yaml"
    added = rulestream("console", settings, "--add-user", "Maria", stdin=f"{PASSWORD}\n")
    assert (added.returncode, added.stderr) == (0, "added the administrator maria\n")
    console = start("console", settings, "--port", 0)
    site.url = console.wait_for_log("serving the console")["url"]
    assert site.url.startswith("http://127.0.0.1:")
    client = site.stranger()
    assert client.log_in("maria").status_code == 303
    assert "administrator" in client.get("/users").text
    assert console.stop() == 0
    assert PASSWORD not in console.log


def test_the_command_rejects_a_short_password(site):
    done = rulestream("console", site.file, "--add-user", "maria", stdin="short\n")
    assert (done.returncode, done.stderr) == (2, "a password needs at least 12 characters\n")


def test_there_is_no_default_user(site):
    client = site.serve().stranger()
    assert "There are no users yet" in words(client.get("/login"))
    assert client.log_in("admin", "admin").status_code == 401


def test_only_hashes_are_stored_and_a_login_gets_a_new_cookie(site):
    site.serve().add_user("maria", "viewer", PASSWORD)
    client = site.stranger()
    before = client.get("/login").cookies["rulestream_session"]
    answer = client.log_in(" MARIA ")
    secret = answer.cookies["rulestream_session"]
    assert secret != before
    assert {"HttpOnly", "SameSite=lax"} <= set(answer.headers["set-cookie"].split("; "))
    with site.mart.reading() as connection:
        assert connection.scalar(select(console_users.c.password_hash)).startswith("$argon2id$")
        assert secret not in str(connection.execute(select(console_keys)).all())


@pytest.mark.parametrize("end", ["logout", "expiry", "removal", "new password"])
def test_a_session_ends(site, end):
    administrator, client = site.serve().client("administrator"), site.client("viewer")
    cookie = {"Cookie": f"rulestream_session={client.cookies['rulestream_session']}"}
    assert site.stranger().get("/", headers=cookie).status_code == 200
    {
        "logout": lambda: client.submit("/logout"),
        "expiry": lambda: turn_back(site, console_keys, "expires"),
        "removal": lambda: administrator.submit("/users/viewer/remove"),
        "new password": lambda: administrator.submit("/users/viewer/password", password=PASSWORD, again=PASSWORD),
    }[end]()
    assert site.stranger().get("/", headers=cookie).status_code == 303


def test_wrong_passwords_lock_a_name_at_one_address_for_a_while(site, monkeypatch):
    monkeypatch.setattr(accounts, "verify_password", lambda password, _: password == PASSWORD)
    site.settings["console"] = {"proxies": ["127.0.0.0/8"]}
    site.serve().add_user("maria", "viewer")
    client = site.stranger()
    assert [client.log_in("maria", "wrong").status_code for _ in range(6)] == [401] * 5 + [429]
    assert "Try again in 15 minutes" in words(client.log_in("maria"))
    elsewhere = site.stranger().log_in("maria", headers={"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "https"})
    assert (elsewhere.status_code, "Secure" in elsewhere.headers["set-cookie"]) == (303, True)
    turn_back(site, console_attempts, "time")
    assert client.log_in("maria").status_code == 303


def test_one_address_cannot_try_many_names_whatever_it_says_it_is(site, monkeypatch):
    monkeypatch.setattr(accounts, "verify_password", lambda *_: False)
    client = site.serve().stranger()
    tries = [client.log_in(f"user{n}", headers={"X-Forwarded-For": f"192.0.2.{n}"}).status_code for n in range(31)]
    assert tries == [401] * 30 + [429]


def test_a_login_link_works_once_and_leads_only_to_the_console(site):
    served = site.serve().served
    link = served.login_link("demo", "/findings?kind=check")
    assert site.stranger().get(link, follow_redirects=True).url.raw_path == b"/findings?kind=check"
    assert site.stranger().get(link).status_code == 401
    assert site.stranger().log_in("demo", "").status_code == 401
    for page in ("//example.com", "/\\example.com", "https://example.com", "/\t/example.com"):
        assert site.stranger().get(served.login_link("demo", page)).headers["location"] == "/"


def test_an_administrator_manages_others_but_cannot_lock_everyone_out(site):
    administrator, jo = site.serve().client("administrator"), site.stranger()
    administrator.submit("/users", name="jo", role="viewer", password=PASSWORD)
    assert "there is a user jo already" in words(
        administrator.submit("/users", name="Jo", role="editor", password=PASSWORD, again=PASSWORD)
    )
    jo.log_in("jo")
    assert jo.get("/checks/new").status_code == 403
    administrator.submit("/users/jo/role", role="editor")
    assert jo.get("/checks/new").status_code == 200
    assert administrator.submit("/users/administrator/role", role="viewer").status_code == 422
    assert administrator.submit("/users/administrator/remove").status_code == 422


def test_changing_a_password_takes_the_current_one(site):
    site.serve().add_user("maria", "viewer", PASSWORD)
    client = site.stranger()
    client.log_in("maria")
    assert (
        client.submit("/account/password", old="a guess", new="a newer password", again="a newer password").status_code
        == 422
    )
    assert (
        client.submit("/account/password", old=PASSWORD, new="a newer password", again="a newer password").status_code
        == 303
    )
    assert client.get("/account").status_code == 200
    assert site.stranger().log_in("maria", "a newer password").status_code == 303


def test_connections_are_tested_and_their_secrets_never_shown(site, postgres):
    database = postgres.create_database()
    site.settings["databases"] |= {"good": database.url, "bad": {"url": database.url, "password": "a-wrong-secret"}}
    site.checks.unlink()
    administrator, editor = site.serve().client("administrator"), site.client("editor")
    good, bad = (administrator.submit("/connections", name=name) for name in ("good", "bad"))
    picking = editor.get("/checks/new/pattern?database=bad")
    assert "PASS Connected; it has 0 tables." in words(good)
    assert "FAIL cannot reach the database bad" in words(bad)
    assert "annot reach the database bad" in words(picking)
    assert not any(secret in each.text for each in (good, bad, picking) for secret in ("throwaway", "a-wrong-secret"))


def test_without_its_mart_it_is_alive_but_not_ready(tmp_path):
    with Site(tmp_path, f"postgresql://someone:secret@127.0.0.1:{free_port()}/quality") as site:
        client = site.serve().stranger()
        assert [client.get(path).status_code for path in ("/healthz", "/readyz", "/login")] == [200, 503, 503]
        assert "someone" not in client.get("/login").text
        url = site.url
    with pytest.raises(httpx.ConnectError):
        httpx.get(url, trust_env=False, verify=False)


def test_a_password_is_typed_twice_and_a_reset_lifts_the_lockout(site, monkeypatch):
    monkeypatch.setattr(accounts, "verify_password", lambda password, _: password == PASSWORD)
    administrator, jo = site.serve().client("administrator"), site.stranger()
    rejected = administrator.submit("/users", name="Jo", role="editor", password=PASSWORD, again="a slip")
    assert (field(rejected, "name"), "<option selected>editor" in rejected.text) == ("Jo", True)
    site.add_user("jo", "viewer")
    for answer in (
        rejected,
        administrator.submit("/users/jo/password", password=PASSWORD, again="a slip"),
        administrator.submit("/account/password", old=PASSWORD, new=PASSWORD, again="a slip"),
    ):
        assert (answer.status_code, "passwords differ" in words(answer), 'name="again"' in answer.text) == (
            422,
            True,
            True,
        )
    assert [jo.log_in("jo", "wrong").status_code for _ in range(6)][-1] == 429
    administrator.submit("/users/jo/password", password=PASSWORD, again=PASSWORD)
    assert jo.log_in("jo").status_code == 303


def test_a_new_token_is_shown_once_on_a_page_that_can_be_reloaded(site):
    client = site.serve().client("viewer")
    address = client.submit("/account/tokens", label="reports").headers["location"]
    pages = [client.get(address).text for _ in range(2)]
    assert [('id="token"' in page, page.count(">Revoke<")) for page in pages] == [(True, 1), (False, 1)]

import html
import random
import re

import pytest

from rulestream.console.pages import profiles
from rulestream.profiles.model import Origin, ProfileForeignKey
from rulestream.profiles.statistics.profiler import Profiler
from rulestream.profiles.storage import serialize_profiles
from rulestream.profiles.watch.store import ReferenceStore, stored_profile
from tests.console.site import Site, field, links, words
from tests.mart.support import mart_url  # noqa: F401


@pytest.fixture
def editor(site):
    site.serve().watch([[{"qty": start + n % 10, "kind": "ab"[n % 2]} for n in range(100)] for start in (0, 0, 50)])
    return site.client("editor", "maria")


def latest(site):
    with site.mart.reading() as connection:
        version = ReferenceStore(connection, "feed").latest()
        return version, version.definition_id and stored_profile(connection, version.definition_id)


def test_a_field_shows_its_statistics_against_the_band_and_both_histograms(editor):
    assert "kind 100% category" in words(editor.get("/profiles"))
    drifted, usual = (editor.get("/profiles/feed/field", params={"field": "qty", "window": n}) for n in (2, 1))
    assert all(mark in drifted.text for mark in ('<path class="band"', '<circle class="pass"', '<circle class="fail"'))
    assert ('role="alert"' in drifted.text, 'role="alert"' in usual.text) == (True, False)
    assert "a 50% 50% b 50% 50%" in words(editor.get("/profiles/feed/field?field=kind"))


def test_the_catalogue_shows_profile_files_with_their_keys(site):
    profile = Profiler([{"id": 1, "customer": 2}]).reference(Origin(name="warehouse", kind="database"), "orders")
    keys = {
        "primary_key": ["id"],
        "foreign_keys": [ProfileForeignKey(fields=["customer"], table="people", references=["id"])],
    }
    (site.folder / "shop.json").write_text(serialize_profiles([profile.model_copy(update=keys)]))
    site.settings["console"] = {"profiles": ["shop.json"]}
    shown = words(site.serve().client("viewer").get("/profiles"))
    assert all(text in shown for text in ("warehouse", "id key", "customer → people"))


def test_refining_a_field_makes_a_version_and_never_overwrites_one(site, editor):
    change = {"field": "qty", "number": 1, "max": "99.5", "required": "true", "ignore": ["mean"]}
    for typed, problem in (("100", "At least (100) is above At most (99.5)"), ("1,000", "1,000 is not a number")):
        rejected = editor.submit("/profiles/feed/field", **change, min=typed)
        assert (rejected.status_code, field(rejected, "min"), problem in words(rejected)) == (422, typed, True)
        assert 'name="required" value="true" checked' in rejected.text
    assert editor.submit("/profiles/feed/field", **change).status_code == 303
    assert "saved in the meantime" in words(editor.submit("/profiles/feed/field", **change))
    version, profile = latest(site)
    assert (version.number, version.author, profile.fields["qty"].ignore) == (2, "maria", ["mean"])
    assert profile.fields["qty"].limits.model_dump(exclude_none=True) == {"max": 99.5, "required": True}


def test_a_reference_is_edited_as_text_with_errors_in_place(site, editor):
    page = editor.get("/profiles/feed/reference?number=1").text
    text = html.unescape(re.search(r"(?s)<textarea[^>]*>\n(.*)</textarea>", page)[1])
    assert "data-line=" in editor.submit("/profiles/feed/reference", number=1, text=text.replace("category", "x")).text
    editor.submit("/profiles/feed/reference", number=1, text=text.replace("category", "ignored"))
    assert latest(site)[1].fields["kind"].role == "ignored"


def test_relearning_asks_the_watcher_for_a_new_version(site, editor):
    editor.submit("/profiles/feed/relearn")
    assert (latest(site)[0].origin, latest(site)[1]) == ("relearn", None)
    assert "2 being learned" in words(editor.get("/profiles/feed"))
    assert editor.get("/profiles/feed/field?field=qty").status_code == 200


def kinds(a, b, c, **more):
    return [{"kind": kind, **more} for kind in random.Random(1).sample("a" * a + "b" * b + "c" * c, a + b + c)]


def test_a_window_has_the_figure_of_its_finding_with_what_is_unreadable_or_new(site):
    site.serve().watch([kinds(40, 40, 20), kinds(32, 32, 16, extra=1) + [None] * 20])
    client = site.client("viewer")
    [finding] = client.get("/api/v1/findings").json()
    page = client.get(f"/findings/{finding['id']}")
    assert "Conformance 33.33%" in words(page)
    assert client.get("/api/v1/profiles").json()[0]["conformance"] == finding["details"]["conformance"]
    assert {client.get(address).status_code for address in links(page) if "window=1" in address} == {200}
    for address in ("/profiles", "/profiles/feed?window=1"):
        shown = words(client.get(address))
        assert all(text in shown for text in ("33.33%", "0% 20% of the records are unreadable", "extra new 0%"))


def test_a_chart_of_shares_says_which_it_shows(site):
    site.serve().watch([kinds(40, 40, 20), kinds(90, 5, 5), kinds(90, 5, 5), kinds(5, 90, 5)])
    page = site.client("viewer").get("/profiles/feed/field?field=kind")
    assert all(text in words(page) for text in ('in this window, that of "b"', '"a": 0.9, above', '"b": 0.9, above'))
    [line] = re.findall(r'(?s)aria-label="shares over.*?class="line" d="([^"]*)"', page.text)
    assert re.sub(r"[^ML]", "", line) == "MLM"


def test_an_old_window_is_shown_and_paged_from(tmp_path, mart_url, monkeypatch):  # noqa: F811
    monkeypatch.setattr(profiles, "_WINDOWS", 4)
    with Site(tmp_path, mart_url) as site:
        site.serve().watch([kinds(20, 20, 0), *(kinds(0, 0, 40) if n == 5 else kinds(20, 20, 0) for n in range(1, 13))])
        client = site.client("viewer")
        for address in ("/profiles/feed/field?field=kind&window=", "/profiles/feed?window="):
            page = client.get(f"{address}5")
            steps = re.findall(r'class="button" href="[^"]*window=(\d+)[^"]*">(\w+)', page.text)
            assert steps == [("3", "Older"), ("4", "Previous"), ("6", "Next"), ("8", "Newer")]
            assert ("Window 5:" in words(page), 'class="badge fail"' in page.text) == (True, True)
            assert "does not have window 13" in words(client.get(f"{address}13"))

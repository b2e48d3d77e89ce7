import html
import re

import pytest

from rulestream.profiles.model import Origin, ProfileForeignKey
from rulestream.profiles.statistics.profiler import Profiler
from rulestream.profiles.storage import serialize_profiles
from rulestream.profiles.watch.store import ReferenceStore, stored_profile
from tests.console.site import words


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
    assert "min is greater than max" in words(editor.submit("/profiles/feed/field", **change, min="100"))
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

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.console.site import Site, field, words
from tests.mart.feed import RULES
from tests.mart.support import mart_url  # noqa: F401
from tests.support.cluster import Record
from tests.support.shop import Shop

EDIT, HISTORY = "/edit/rules/orders.yaml", "/history/rules/orders.yaml"
STRICTER = RULES.replace("qty > 0", "qty > 5")
SECRET = "s3cr3t"


def test_a_save_is_recorded_with_its_author_and_can_be_rolled_back(site):
    site.rules.chmod(0o640)
    editor = site.serve().client("editor", "maria")
    assert editor.edit(EDIT, STRICTER.replace("\n", "\r\n"), note="Small orders cost us").status_code == 303
    assert (site.rules.read_bytes(), site.rules.stat().st_mode & 0o777) == (STRICTER.encode(), 0o640)
    history = editor.get(HISTORY)
    assert "Small orders cost us in the file Revision 2 by maria" in words(history)
    editor.submit(HISTORY, revision=field(history, "revision"), base=field(history, "base"))
    assert site.rules.read_text() == RULES
    assert "Back to revision 1 in the file Revision 3 by maria" in words(editor.get(HISTORY))


def test_a_change_made_in_the_meantime_is_not_overwritten(site):
    editor = site.serve().client("editor")
    base = field(editor.get(EDIT), "base")
    site.rules.write_text(theirs := f"{RULES}# theirs\n")
    answer = editor.submit(EDIT, action="save", base=base, text=STRICTER)
    assert (answer.status_code, site.rules.read_text()) == (409, theirs)
    assert "-# theirs" in words(answer)
    assert ("qty &gt; 5" in answer.text, field(answer, "base")) == (True, base)


def test_of_saves_at_one_moment_on_three_consoles_one_wins(tmp_path, mart_url):  # noqa: F811
    with Site(tmp_path, mart_url) as site, ThreadPoolExecutor() as pool:
        editors = [site.serve().client("editor", f"editor{number}") for number in range(3)]
        [base] = {field(editor.get(EDIT), "base") for editor in editors}
        texts = [f"{RULES}# {number}\n" for number in range(3)]
        answers = pool.map(lambda who, text: who.submit(EDIT, action="save", base=base, text=text), editors, texts)
        statuses = [answer.status_code for answer in answers]
    assert sorted(statuses) == [303, 409, 409]
    assert site.rules.read_text() == texts[statuses.index(303)]


def test_errors_stop_a_save_and_lint_warnings_do_not(site):
    editor = site.serve().client("editor")
    rejected = editor.edit(EDIT, RULES.replace("lower(", "lowr("))
    assert (rejected.status_code, site.rules.read_text()) == (422, RULES)
    assert 'class="fail" data-line="6" data-column="51"' in rejected.text
    doubtful = RULES.replace("test: qty > 0,", "when: qty > 1 and qty < 0, test: qty > 0,")
    assert "[never]" in words(editor.edit(EDIT, doubtful, "lint"))
    assert editor.edit(EDIT, doubtful).status_code == 303


def test_a_draft_is_tried_on_pasted_records(site):
    editor, pasted = site.serve().client("editor"), '{"qty": 9}\r\n{"qty": 3}'
    assert "FAIL quantity $.qty message: 3 is too few" in words(editor.edit(EDIT, STRICTER, "explain", pasted=pasted))
    assert "1 of 2 records would change 1 PASS → FAIL" in words(editor.edit(EDIT, STRICTER, "diff", pasted=pasted))
    assert "pasted:1: not valid JSON" in words(editor.edit(EDIT, STRICTER, "explain", pasted="{"))
    assert "no kafka section" in words(editor.edit(EDIT, STRICTER, "diff"))
    assert site.rules.read_text() == RULES


def test_a_read_only_file_is_not_saved_but_downloaded(site):
    site.rules.chmod(0o444)
    editor = site.serve().client("editor")
    assert "is read-only here" in words(editor.edit(EDIT, STRICTER))
    assert (editor.edit(EDIT, STRICTER, "download").text, site.rules.read_text()) == (STRICTER, RULES)


def test_only_the_pipelines_rule_sets_and_the_checks_folder_can_be_opened(site):
    editor = site.serve().client("editor")
    for path in ("rules/settings.yaml", "checks/..%2Fsettings.yaml", f"checks/{site.folder}/settings.yaml"):
        answer = editor.get(f"/edit/{path}")
        assert (answer.status_code in (404, 422), "databases" in answer.text) == (True, False)


def with_rule(rule, head=""):
    return f"{head}\n{RULES}      - {rule}\n"


@pytest.mark.parametrize(
    "draft",
    [
        "include: [private.csv]\n" + RULES,
        "lookups: {x: {file: private.csv, key: code}}\n" + RULES,
        'lookups: {x: {"\\x66ile": "./sub\\\\..\\\\private.csv", key: code}}\n' + RULES,
        "lookups: {x: {topic: payroll}}\n" + RULES,
        with_rule("{name: x, table: {file: private.csv}}"),
        with_rule("{name: x, profile: private.csv}"),
        with_rule("{name: x, conforms: private.csv}"),
        with_rule("{name: x, field: y, set: \"hmac(note, 'PRIVATE')\"}"),
        with_rule("{name: x, test: qty > 0, message: \"{hmac(note, 'PRIVATE')}\"}"),
        with_rule(
            "{name: x, use: t, with: {f: private.csv}}", "templates: {t: {params: [f], rule: {table: {file: '${f}'}}}}"
        ),
    ],
    ids=[
        "include",
        "lookup",
        "escaped",
        "topic",
        "table",
        "profile",
        "schema",
        "hmac",
        "hmac in a message",
        "template",
    ],
)
def test_an_editor_reaches_nothing_new_on_the_server(site, monkeypatch, draft):
    editor = site.serve().client("editor")
    when_absent = words(editor.edit(EDIT, draft, "lint"))
    (site.folder / "private.csv").write_text(f"code,{SECRET}\n{SECRET},{SECRET}\n")
    monkeypatch.setenv("PRIVATE", SECRET)
    assert words(editor.edit(EDIT, draft, "lint")) == when_absent
    for action in ("explain", "diff", "save"):
        answer = editor.edit(EDIT, draft, action, pasted='{"note": "a"}')
        assert (answer.status_code, SECRET in answer.text) == (422, False)
        assert "only an administrator may bring in another" in words(answer)
    assert site.rules.read_text() == RULES


def test_an_editor_reaches_nothing_new_through_a_reference(site):
    (site.folder / "codes.json").write_text('{"$ref": "private.json"}')
    (site.folder / "private.json").write_text(f'{{"const": "{SECRET}"}}')
    head = "lookups: {x: {file: codes.json}}"
    site.rules.write_text(f"{head}\n{RULES}")
    editor, draft = site.serve().client("editor"), with_rule("{name: x, conforms: codes.json}", head)
    answer = editor.edit(EDIT, draft, "explain", pasted='{"note": "a"}')
    assert "only an administrator may bring in another file" in words(answer)
    assert SECRET not in answer.text
    site.rules.write_text(draft)
    assert SECRET in editor.edit(EDIT, draft, "explain", pasted='{"note": "a"}').text


def test_an_editor_goes_on_using_what_an_administrator_brought_in(site, monkeypatch):
    monkeypatch.setenv("PSEUDONYMS", SECRET)
    (site.folder / "channels.csv").write_text("code,name\nweb,Online\n")
    head = "lookups: {x: {file: channels.csv, key: code, value: name}}"
    draft = with_rule("{name: x, field: y, set: \"hmac(lookup('x', channel), 'PSEUDONYMS')\"}", head)
    assert site.serve().client("administrator").edit(EDIT, draft).status_code == 303
    assert site.client("editor").edit(EDIT, draft.replace("qty > 0", "qty > 5")).status_code == 303


def test_only_an_administrator_unmasks_a_field_or_fixes_a_broken_file(site):
    editor, administrator = site.serve().client("editor"), site.client("administrator")
    unmasked = RULES.replace("[customer.email]", "[]")
    assert "only an administrator may take customer.email out of sensitive" in words(editor.edit(EDIT, unmasked))
    site.rules.write_text("stages: [")
    assert "an administrator has to fix it first" in words(editor.edit(EDIT, unmasked))
    assert administrator.edit(EDIT, unmasked).status_code == 303


def test_an_editor_can_add_to_protect_but_not_weaken_it(site):
    def ruleset(protect, rule=""):
        rules = f"{{name: bank, field: bank, set: 'substr(iban, 0, 4)'}}, {rule}"
        return f"ruleset: orders\nprotect: {{{protect}}}\nstages: [{{rules: [{rules}]}}]\n"

    saved = "iban: remove, card: {last: 4}"
    site.rules.write_text(ruleset(saved))
    editor = site.serve().client("editor")
    for draft, refusal in {
        ruleset("card: {last: 4}"): "change how iban is protected",
        ruleset("iban: remove, card: {last: 12}"): "change how card is protected",
        ruleset(saved, "{name: r, field: copy, set: _before.iban}"): "write copy from a protected value",
        ruleset(saved, "{name: r, field: old, set: text(_headers)}"): "write old from a protected value",
        ruleset(saved, "{name: r, field: card, set: 'substr(card, 0, 8)'}"): "write card from a protected value",
    }.items():
        assert f"only an administrator may {refusal}" in words(editor.edit(EDIT, draft))
    stronger = ruleset(f"{saved}, name: remove", "{name: r, field: iban, test: len(card) == 16, set: upper(iban)}")
    assert editor.edit(EDIT, stronger).status_code == 303


def test_recent_records_come_only_from_the_input_and_stay_masked(site, kafka):
    shop = Shop(kafka, site.folder)
    shop.publish([Record({"qty": 3, "iban": SECRET}, "key"), Record({"qty": 4}, "key")])
    kafka.create_topic(shop.good)
    (site.folder / "accounts.yaml").write_text("ruleset: accounts\nsensitive: [iban]\nstages: []\n")
    shop.pipeline["ruleset"] = {"orders": "orders.yaml", "accounts": "accounts.yaml"}
    site.settings = shop.settings | {"mart": {"url": "sqlite:///quality.db"}}
    editor, draft = site.serve().client("editor"), shop.rules.read_text().replace("qty > 0", "qty > 0 and iban == 'x'")
    explained, compared = (editor.edit(EDIT, draft, action, source=f"{shop.raw}/0/0") for action in ("explain", "diff"))
    assert "qty → 3" in words(explained)
    assert "iban → ***" in words(explained)
    assert "iban = ***" in words(compared)
    assert SECRET not in explained.text + compared.text
    assert "a topic that this rule set reads" in words(editor.edit(EDIT, draft, "explain", source=shop.good))


def test_a_new_tables_file_is_tried_on_its_own_topic_against_the_stored_verdict(site, kafka):
    shop = Shop(kafka, site.folder)
    other = kafka.create_topic(f"{shop.name}.other")
    shop.pipeline |= {"input": [other, shop.raw], "ruleset": "tables/{table}.yaml"}
    (site.folder / "tables").mkdir()
    shop.publish([{"qty": 0}])
    shop.run()
    site.settings = shop.settings | {"mart": {"url": "sqlite:///quality.db"}}
    editor, draft = site.serve().client("editor"), shop.rules.read_text()
    (site.folder / "tables" / "raw.yaml").write_text(draft)
    answer = words(editor.edit("/edit/rules/tables/raw.yaml", draft, "explain"))
    assert f"The pipeline orders wrote it ({shop.good}/0/0) as SKIP, with no rule set" in answer

import html
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from rulestream.console.editing.files import EditableRuleSet, Revisions
from rulestream.console.status import StatusCache, StatusReading
from rulestream.expr.times import clock
from rulestream.pipeline.status import PipelineStatus, RulesInUse, WorkerStatus
from rulestream.rules.loader import load_ruleset
from tests.console.site import Site, field, links, words
from tests.mart.feed import RULES
from tests.mart.support import mart_url  # noqa: F401
from tests.support.cluster import Record
from tests.support.registry import framed
from tests.support.shop import Shop

EDIT, HISTORY = "/edit/rules/orders.yaml", "/history/rules/orders.yaml"
STRICTER = RULES.replace("qty > 0", "qty > 5")
SECRET = "s3cr3t"


def text_in(page):
    return html.unescape(re.search(r'(?s)<textarea name="text".*?>\n(.*?)</textarea>', page.text)[1])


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


def test_a_conflict_is_resolved_by_a_merge_that_saves_nothing(site):
    editor = site.serve().client("editor")
    base = field(editor.get(EDIT), "base")
    site.rules.write_text(theirs := f"{RULES}# theirs\n")
    rejected = editor.submit(EDIT, action="save", base=base, text=STRICTER)
    kept = {"rejection": field(rejected, "rejection"), "original": RULES}
    merged = editor.submit(EDIT, action="merge", base=base, text=STRICTER, **kept)
    assert (text_in(merged), site.rules.read_text()) == (f"{STRICTER}# theirs\n", theirs)
    assert ("Not saved." in words(merged), "Merge their changes" in words(merged)) == (True, False)
    saved = editor.submit(EDIT, action="save", base=field(merged, "base"), text=text_in(merged), in_place=True, **kept)
    assert (saved.status_code, "Not saved" in words(saved)) == (200, False)
    assert site.rules.read_text() == f"{STRICTER}# theirs\n"


def test_lines_that_both_changed_must_be_settled_before_a_save(site):
    editor = site.serve().client("editor")
    base = field(editor.get(EDIT), "base")
    site.rules.write_text(theirs := RULES.replace("qty > 0", "qty > 7"))
    merged = editor.submit(EDIT, action="merge", base=base, text=STRICTER, original=RULES)
    answer = editor.submit(EDIT, action="save", base=field(merged, "base"), text=text_in(merged))
    assert (answer.status_code, site.rules.read_text()) == (422, theirs)
    assert "Line 9 you both changed these lines" in words(answer)


def test_saving_over_their_text_replaces_only_the_text_that_was_shown(site):
    editor = site.serve().client("editor")
    draft = {"base": field(editor.get(EDIT), "base"), "text": STRICTER}
    site.rules.write_text(f"{RULES}# first\n")
    shown = editor.submit(EDIT, action="save", **draft)
    site.rules.write_text(f"{RULES}# second\n")
    again = editor.submit(EDIT, action="overwrite", theirs=field(shown, "theirs"), **draft)
    assert (again.status_code, "-# second" in words(again)) == (409, True)
    assert editor.submit(EDIT, action="overwrite", theirs=field(again, "theirs"), **draft).status_code == 303
    assert (site.rules.read_text(), "# second" in words(editor.get(HISTORY))) == (STRICTER, True)


def test_a_save_whose_answer_was_lost_is_no_conflict_with_the_next(site):
    editor = site.serve().client("editor")
    base = field(editor.get(EDIT), "base")
    editor.submit(EDIT, action="save", base=base, text=STRICTER)
    editor.submit(EDIT, action="save", base=base, text=f"{STRICTER}# more\n", unanswered=STRICTER)
    assert site.rules.read_text() == f"{STRICTER}# more\n"


def test_history_goes_back_to_the_first_revision(site):
    editor = site.serve().client("editor")
    with site.mart.writing() as connection:
        revisions = Revisions(connection, EditableRuleSet("orders.yaml", site.rules, None))
        for number in range(1, 53):
            revisions.add(f"{RULES}# {number}\n", "maria", "")
    newest = editor.get(HISTORY)
    [older] = [editor.get(address) for address in links(newest) if "after=" in address]
    assert re.findall(r"Revision (\d+)", words(newest) + words(older)) == [str(n) for n in range(52, 0, -1)]
    assert "-# 2 +# 3" in words(newest)
    assert "The whole text" in words(older)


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


@pytest.mark.parametrize("ruleset", ["orders.yaml", {"orders": "orders.yaml"}, "{table}.yaml"], ids=str)
def test_a_write_to_the_result_is_an_error_as_it_is_for_run(site, ruleset):
    site.settings["pipelines"][0] |= {"ruleset": ruleset, "result_field": "verdict"}
    editor = site.serve().client("editor")
    answer = editor.edit(EDIT, with_rule("{name: x, field: verdict.note, set: 1}"))
    assert (answer.status_code, site.rules.read_text()) == (422, RULES)
    assert "Not saved." in words(answer)
    assert "Line 14 a rule of orders writes to verdict, which the result replaces" in words(answer)
    assert editor.edit(EDIT, with_rule("{name: x, field: _quality, set: 1}")).status_code == 303


def test_two_swapped_letters_suggest_the_key_that_was_meant(site):
    answer = site.serve().client("editor").edit(EDIT, RULES.replace("test: qty", "tset: qty"), "lint")
    assert "did you mean test?" in words(answer)


def test_a_draft_is_tried_on_pasted_records(site):
    editor, pasted = site.serve().client("editor"), '{"qty": 9}\r\n{"qty": 3}'
    assert "FAIL quantity $.qty message: 3 is too few" in words(editor.edit(EDIT, STRICTER, "explain", pasted=pasted))
    assert "1 of 2 records would change 1 PASS → FAIL" in words(editor.edit(EDIT, STRICTER, "diff", pasted=pasted))
    assert "pasted:1: not valid JSON" in words(editor.edit(EDIT, STRICTER, "explain", pasted="{"))
    assert "no kafka section" in words(editor.edit(EDIT, STRICTER, "diff"))
    assert site.rules.read_text() == RULES


@pytest.mark.parametrize("pasted", ['{"qty": 9}\n{"qty": 3}', '[{"qty": 9},\n{"qty": 3}]', '{"qty": 9} {\n"qty": 3}'])
def test_every_pasted_record_is_explained(site, pasted):
    shown = words(site.serve().client("editor").edit(EDIT, STRICTER, "explain", pasted=pasted))
    assert re.findall(r"(\w+) pasted:\d.*?qty → (\d)", shown) == [("PASS", "9"), ("FAIL", "3")]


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
    assert f"1 of 1 record would change 1 PASS → FAIL Tried on {shop.raw}/0/0" in words(compared)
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


def test_a_lookup_topic_must_exist_before_a_save(site, kafka):
    shop = Shop(kafka, site.folder)
    site.settings = shop.settings | {"mart": {"url": "sqlite:///quality.db"}}
    saved, topic = shop.rules.read_text(), f"{shop.name}.customers"
    administrator, draft = site.serve().client("administrator"), f"{saved}lookups:\n  known: {{topic: {topic}}}\n"
    answer = administrator.edit(EDIT, draft)
    assert (answer.status_code, shop.rules.read_text()) == (422, saved)
    assert f"Line 10 lookup known reads the topic {topic}, which is missing" in words(answer)
    kafka.create_topic(topic)
    assert administrator.edit(EDIT, draft).status_code == 303


def test_rules_must_fit_the_schemas_of_input_and_output_before_a_save(site, java, kafka, registry):
    shop = Shop(kafka, site.folder)
    fields = [{"name": "status", "type": "string"}, {"name": "qty", "type": "int"}]
    schema_id = registry.register(f"{shop.raw}-value", {"type": "record", "name": "Order", "fields": fields})
    shop.publish([Record(framed(schema_id, b"\2a\6"), "key")])
    shop.settings["registry"] = {"url": registry.url}
    site.settings = shop.settings | {"mart": {"url": "sqlite:///quality.db"}}
    editor, saved = site.serve().client("editor"), shop.rules.read_text()
    untyped = f"{saved}      - {{name: x, field: extra, set: _item.other}}\n"
    assert "Line 9 x adds the field extra to a schema" in words(editor.edit(EDIT, untyped))
    typed = f"{untyped}types: {{extra: long}}\n"
    assert editor.edit(EDIT, typed).status_code == 303
    shop.run()
    retyped = editor.edit(EDIT, typed.replace("long", "boolean"))
    assert f"would reject these rules for {shop.raw}: the output's schema is not compatible" in words(retyped)
    assert shop.rules.read_text() == typed


def test_without_kafka_a_save_goes_through_and_says_what_was_not_checked(site, monkeypatch):
    down = StatusReading(problem="Kafka does not answer")
    monkeypatch.setattr(StatusCache, "read", lambda *_, **__: down)
    site.settings["kafka"] = {"bootstrap.servers": "never asked"}
    editor = site.serve().client("editor")
    answer = editor.edit(EDIT, STRICTER, in_place=True)
    assert "Lookup topics and schemas are not checked: Kafka does not answer" in words(answer)
    assert site.rules.read_text() == STRICTER
    assert "What the service runs is not known: Kafka does not answer" in words(editor.get(EDIT))


def test_the_editor_says_which_version_the_service_runs(site, monkeypatch):
    def shown(*in_use):
        same = {"pipeline": "orders", "id": "", "host": "", "pid": 1, "state": "running", "partitions": []}
        workers = [WorkerStatus(rules=RulesInUse({"orders": each}, clock(), why), **same) for each, why in in_use]
        status = PipelineStatus("orders", "running" if workers else "stopped", None, 0, workers)
        monkeypatch.setattr(StatusCache, "read", lambda *_, **__: StatusReading({"orders": status}))
        return words(editor.get(EDIT))

    editor, saved = site.serve().client("editor"), load_ruleset(site.rules).version
    assert f"uses version {saved} , which is the saved one" in shown((saved, None))
    assert "while its workers disagree" in shown((saved, None), ("0ld", None))
    assert "stopped orders runs no rules" in shown()
    rejected = shown(("0ld", "the registry said no"))
    assert "uses version 0ld , which is not the saved one" in rejected
    assert "keeps its earlier rules: the registry said no" in rejected

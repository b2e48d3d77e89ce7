import pytest

from rulestream.alerts.settings import alert_settings, unknown_names
from rulestream.errors import SetupError
from rulestream.settings.file import SettingsFile
from tests.alerts.support import RULES

HOOK = "{type: webhook, url: 'http://127.0.0.1/'}"
MAIL = "type: email, smtp: 'smtp://127.0.0.1', from: a@example.com"


@pytest.fixture
def written(tmp_path):
    def write(route="name: a, to: hook", channel=HOOK, results="all"):
        (tmp_path / "rules.yaml").write_text(RULES)
        (tmp_path / "settings.yaml").write_text(
            "name: shop\n"
            f"pipelines: [{{name: orders, input: raw, output: good, ruleset: rules.yaml, results: {results}}}]\n"
            f"alerts:\n  channels:\n    hook: {channel}\n  routes:\n    - {{{route}}}\n"
        )
        return SettingsFile(tmp_path / "settings.yaml")

    return write


def rejection(file):
    with pytest.raises(SetupError) as raised:
        alert_settings(file)
    return str(raised.value)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("to: hok", "there is no channel hok; did you mean hook?"),
        ("to: [hook, hook]", "hook is listed twice"),
        ("to: []", "an empty list"),
        ("to: hook, pipeline: order", "there is no pipeline order; did you mean orders?"),
        ("to: hook, rules: [a]", "unknown key rules; did you mean rule?"),
        ("to: hook, status: [failed]", "'WARN' or 'FAIL'"),
        ("to: hook, digest: 300", "with its unit"),
        ("to: hook, digest: 0s", "or none"),
        ("to: hook, when: 'lenn(a) > 1'", "did you mean len"),
        ("to: hook, threshold: {window: 1m}", "either a count or a share"),
        ("to: hook, threshold: {share: 5}", "write 0.05 or 5%"),
        ("to: hook, threshold: {count: 5}, digest: none", "remove one"),
        ("to: hook, kind: check, tag: a", "tag does not apply to the kind check"),
        ("to: hook, except: {rules: a}", "unknown key rules; did you mean rule?"),
        ("to: hook, except: [{rule: a}, {pipeline: order}]", "there is no pipeline order; did you mean orders?"),
        ("to: hook, except: {pipeline: order}", "there is no pipeline order; did you mean orders?"),
        ("to: hook, except: {}", "this would leave out everything"),
        ("to: hook, except: quantity", "write keys and names, as in {rule: quantity}"),
        ("to: hook, kind: result, except: {pipeline: orders}", "leaves out every pipeline"),
        ("to: hook}\n    - {name: a, to: hook", "another route is named a"),
    ],
)
def test_a_wrong_route_is_rejected_with_its_line_and_a_hint(written, keys, words):
    message = rejection(written(f"name: a, {keys}"))
    assert words in message
    assert f"settings.yaml:{7 + keys.count(chr(10))}:" in message


@pytest.mark.parametrize(
    ("channel", "words"),
    [
        ("{type: slak, url: 'http://127.0.0.1/'}", "did you mean slack?"),
        ("{url: 'http://127.0.0.1/'}", "type is one of email, webhook"),
        ("{type: slack}", "the key url is missing"),
        ("{type: slack, url: 'example.com/x'}", "write a whole address"),
        ("{type: slack, url: 'http://127.0.0.1:port/'}", "write a whole address"),
        ("{type: slack, url: 'http://a..b/'}", "write a whole address"),
        ("{type: webhook, url: 'http://127.0.0.1/', secrit: x}", "did you mean secret?"),
        ("{type: webhook, url: 'http://127.0.0.1/', secret: not base64}", "openssl rand"),
        ("{type: webhook, url: 'http://127.0.0.1/', secret: ''}", "openssl rand"),
        ("{type: webhook, url: 'http://127.0.0.1/', headers: {X-A: \"a\\nb\"}}", "on one line"),
        ("{type: webhook, url: 'http://127.0.0.1/', ca_file: rules.yaml}", "cannot read certificates"),
        ("{type: pagerduty}", "the key routing_key is missing"),
        (f"{{{MAIL}, to: 'a@example.com, b@example.com'}}", "several go in a list"),
        (f"{{{MAIL}, to: oncall}}", "write one address"),
        (f"{{{MAIL}, to: b@example.com, username: a}}", "needs both username and password"),
        (f"{{{MAIL.replace('smtp://', '')}, to: b@example.com}}", "write smtp://HOST:PORT"),
    ],
)
def test_a_wrong_channel_is_rejected_with_its_line_and_a_hint(written, channel, words):
    message = rejection(written(channel=channel))
    assert words in message
    assert "settings.yaml:5:" in message


def test_a_route_by_tag_needs_outputs_that_list_results(written):
    assert "results: all or violations" in rejection(written("name: a, to: hook, tag: stock", results="none"))


def test_a_misspelled_rule_or_tag_is_warned_of(written):
    file = written("name: a, to: hook, rule: [price, quantaty], tag: [money, stok], except: {rule: emale}")
    assert list(unknown_names(alert_settings(file).routes, file.settings)) == [
        "route a: no rule set has the rule quantaty; did you mean quantity?",
        "route a: no rule has the tag stok; did you mean stock?",
        "route a: no rule set has the rule emale; did you mean email?",
    ]

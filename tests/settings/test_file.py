import textwrap
from pathlib import Path

import pytest

from rulestream.config.yaml import StrictModel
from rulestream.errors import SetupError
from rulestream.settings.file import SettingsFile

HEAD = "name: shop\nkafka:\n  bootstrap.servers: localhost:9092\n"
PIPELINE = "pipelines:\n  - {name: orders, input: raw, output: good, ruleset: orders.yaml}\n"


class Mart(StrictModel):
    url: str


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "shop.yaml").write_text(textwrap.dedent(text), encoding=encoding)
        return SettingsFile(tmp_path / "shop.yaml")

    return read


def error_of(read, text):
    with pytest.raises(SetupError) as raised:
        _ = read(text).settings
    return str(raised.value)


def test_a_small_file_gets_the_safe_defaults(read, tmp_path):
    settings = read(HEAD + PIPELINE).settings
    [pipeline] = settings.pipelines
    assert (settings.guarantee, settings.create_topics, settings.http) == ("exactly_once", True, None)
    assert (pipeline.input, pipeline.dead_letter_topic) == (["raw"], "good.dead")
    assert pipeline.ruleset == tmp_path / "orders.yaml"
    assert settings.group("run", "orders") == "shop.run.orders"


def test_a_file_saved_on_windows_means_the_same(read):
    assert read((HEAD + PIPELINE).replace("\n", "\r\n"), "utf-16").settings == read(HEAD + PIPELINE).settings


def test_paths_start_at_the_file(read, tmp_path):
    settings = read(
        HEAD
        + "  ssl.ca.location: ca.pem\n  ssl.key.location: /keys/key.pem\n"
        + "registry: {url: 'https://localhost', ca_file: ca.pem}\n"
        + PIPELINE.replace("orders.yaml", "{public.orders: rules/orders.yaml}")
    ).settings
    assert Path(settings.kafka["ssl.ca.location"]) == settings.registry.ca_file == tmp_path / "ca.pem"
    assert settings.kafka["ssl.key.location"] == "/keys/key.pem"
    assert settings.pipelines[0].ruleset == {"public.orders": tmp_path / "rules/orders.yaml"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("${GIVEN}", "a${EMPTY}"),
        ("x-${GIVEN:-other}-y", "x-a${EMPTY}-y"),
        ("${ABSENT:-localhost:9092}", "localhost:9092"),
        ("${EMPTY:-other}", "other"),
        ("${file:secret.txt}", "s3cret $HOME"),
        ("$${GIVEN} costs $5", "${GIVEN} costs $5"),
    ],
)
def test_values_come_from_the_environment_and_from_files(read, tmp_path, monkeypatch, written, meant):
    monkeypatch.setenv("GIVEN", "a${EMPTY}")
    monkeypatch.setenv("EMPTY", "")
    (tmp_path / "secret.txt").write_text("s3cret $HOME\n")
    settings = read(f"{HEAD}  sasl.password: {written}\n").settings
    assert settings.kafka["sasl.password"] == meant
    assert meant not in repr(settings)


def test_a_variable_can_give_a_number_or_a_boolean(read):
    settings = read(
        HEAD + "  socket.keepalive.enable: true\ncreate_topics: ${A:-false}\nhttp:\n  port: ${B:-0}\n"
    ).settings
    assert (settings.kafka["socket.keepalive.enable"], settings.create_topics, settings.http.port) == ("true", False, 0)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sasl.password: ${ABSENT}", "the environment variable ABSENT is not set"),
        ("sasl.password: ${file:absent.txt}", "absent.txt: no such file"),
        ("sasl.password: ${not closed", "write ${NAME}"),
        ("group.id: mine", "remove group.id"),
        ("transactional.id: mine", "remove transactional.id"),
        ("enable.auto.commit: true", "remove enable.auto.commit"),
        ("isolation.level: read_uncommitted", "remove isolation.level"),
        ("auto.offset.reset: latest", "remove auto.offset.reset"),
        ("acks: 1", "remove acks"),
        ("sasl.pasword: x", "librdkafka has no setting sasl.pasword"),
        ("security.protocol: tls", 'Invalid value "tls"'),
        ("error_cb: print", "cannot be set from a file"),
    ],
)
def test_a_wrong_kafka_setting_is_rejected_at_its_line(read, line, words):
    message = error_of(read, f"{HEAD}  {line}\n")
    assert "shop.yaml:4:" in message
    assert words in message


@pytest.mark.parametrize(
    ("pipelines", "words"),
    [
        (["name: a, input: t, output: t"], "t is this pipeline's input too"),
        (["name: a, input: ^t, output: '{topic}'"], "is this pipeline's input too"),
        (["name: a, input: t, output: u, quarantine: u.dead"], "u.dead is this pipeline's dead_letter too"),
        (["name: a, input: t, output: u", "name: a, input: v, output: w"], "another pipeline is named a"),
        (["name: a, input: t, output: u", "name: b, input: u, output: t"], "without end: a -> b -> a"),
        (["name: a, input: 'shop.*', output: u"], "a pattern starts with ^"),
        (["name: a, input: '^(', output: u"], "not a valid pattern"),
        (["name: a, input: t, output: '{table}.good'"], "letters, digits"),
        (["name: a, input: t, output: u, format: avro"], "needs a schema registry"),
        (["name: a, input: t, output: u, quarantin: q"], "did you mean quarantine?"),
    ],
)
def test_a_pipeline_that_cannot_work_is_rejected(read, pipelines, words):
    listed = "".join(f"  - {{{pipeline}, ruleset: r.yaml}}\n" for pipeline in pipelines)
    assert words in error_of(read, f"{HEAD}pipelines:\n{listed}")


def test_every_error_is_listed_at_once(read):
    message = error_of(read, HEAD + "guarantee: once\npipeline: []\n")
    assert "shop.yaml:4:12: guarantee should be" in message
    assert "shop.yaml:5:1: unknown key pipeline; did you mean pipelines?" in message


def test_a_service_needs_only_its_own_sections(read):
    file = read(HEAD + "alerts:\n  secret: ${ABSENT}\nmart:\n  url: ${DATABASE:-sqlite://}\n")
    assert file.settings.name == "shop"
    assert file.section("mart", Mart).url == "sqlite://"


def test_a_service_finds_errors_in_its_section_by_line(read):
    with pytest.raises(SetupError, match=r"shop.yaml:6:3: unknown key uri; did you mean url"):
        read(HEAD + "mart:\n  url: sqlite://\n  uri: sqlite://\n").section("mart", Mart)


def test_a_command_says_which_section_it_lacks(read):
    file = read(HEAD)
    file.require("kafka", "pipelines")
    with pytest.raises(SetupError, match="needs the section pipelines"):
        _ = file.settings


def test_a_pattern_leaves_out_heartbeats_and_all_that_the_service_writes(read):
    settings = read(
        HEAD + PIPELINE + "  - {name: all, input: ^.*, output: 'ok.{topic}', ruleset: orders.yaml}\n"
    ).settings
    ours = ["ok.a", "ok.a.dead", "good", "good.dead", "shop.rulesets", "shop.findings", "shop.redriven"]
    existing = ["a", "raw", "__debezium-heartbeat.db", "__consumer_offsets", "_schemas", *ours]
    pipeline = settings.pipelines[1]
    assert settings.topics(pipeline).among(existing) == ["a", "raw"]
    assert settings.topics(pipeline, pipeline.output).among(existing) == ["ok.a"]
    assert settings.topics(pipeline, pipeline.dead_letter_topic).among(existing) == ["ok.a.dead"]

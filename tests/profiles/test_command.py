import json
import subprocess
import sys

import pyoxigraph
import pytest

from tests.profiles.support import exact, learned, orders, write_lines, write_profile
from tests.support.command import rulestream


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    write_lines(folder / "orders.jsonl", orders(1200))
    done = profile(folder, "learn", "orders.jsonl", "-o", "p.json", "--sensitive", "customer.email")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "orders: 13 fields from 1,000 records\n")
    return folder


def profile(folder, *arguments, **options):
    return rulestream("profile", *arguments, cwd=folder, **options)


def test_a_sensitive_field_is_masked_in_the_file(folder):
    text = (folder / "p.json").read_text(encoding="utf-8")
    email = json.loads(text)["fields"]["customer.email"]
    assert (email["min"], email["max"], email["nulls"]) == ("***", "***", 0)
    assert "example" not in text


def test_show_explains_in_words_and_charts(folder):
    shown = profile(folder, "show", "p.json").stdout
    assert "id: integer; an identifier, so its range is not checked" in shown
    assert "Never null; 1,000 distinct values in 1,000, so it could be a key." in shown
    assert "██" in shown


def test_compare_exits_by_what_it_finds_and_its_scores_reach_the_graph(folder):
    assert profile(folder, "compare", "p.json", "orders.jsonl").returncode == 0
    drifted = "".join(json.dumps(record) + "\n" for record in orders(500, seed=1, total=5))
    done = profile(folder, "compare", "p.json", "-", "--json", stdin=drifted)
    report = json.loads(done.stdout)
    assert (done.returncode, report["fields"]["status"]["conformance"]) == (1, 1)
    assert report["fields"]["total"]["statistics"]["mean"]["conformance"] == 0
    assert report["fields"]["total"]["conformance"] < report["conformance"] < 1

    (folder / "report.json").write_text(done.stdout)
    store = pyoxigraph.Store()
    store.load(profile(folder, "graph", "p.json", "--report", "report.json").stdout, pyoxigraph.RdfFormat.TURTLE)
    [answer] = store.query(
        """PREFIX rs: <urn:rulestream:catalogue:1#>
        SELECT ?mean ?score WHERE {
          ?source rs:name "orders.jsonl" ; rs:conformance ?score ; rs:table/rs:field ?field .
          ?field rs:name "total" ; rs:profile/rs:mean ?mean }"""
    )
    assert float(answer["mean"].value) == pytest.approx(sum(each["total"] for each in orders(1000)) / 1000, rel=1e-12)
    assert float(answer["score"].value) == pytest.approx(report["conformance"])


def test_a_suggestion_passes_lint_and_its_training_data(folder):
    assert profile(folder, "suggest", "p.json", "-o", "rules.yaml").returncode == 0
    linted = rulestream("lint", "rules.yaml", cwd=folder)
    assert linted.returncode == 0, linted.stderr
    validated = rulestream("validate", "rules.yaml", write_lines(folder / "first.jsonl", orders(1000)), cwd=folder)
    assert "1,000 PASS" in validated.stderr


def test_a_field_is_compared_across_two_sources(folder):
    cents = [{"cents": round(record["total"] * 100, 1), "sum": record["total"]} for record in orders(1000, seed=2)]
    write_profile(folder / "other.json", learned(exact(cents)))
    assert profile(folder, "diff", "p.json", "other.json", "--field", "total=sum").returncode == 0
    done = profile(folder, "diff", "p.json", "other.json", "--field", "total=cents")
    assert done.returncode == 1
    assert "the mean rose from 99.96" in done.stdout


def test_an_unreadable_record_is_named_and_fails_the_run(folder):
    done = profile(folder, "learn", "-", stdin='{"a": 1}\n{"a": \n{"a": 3}\n')
    assert (done.returncode, json.loads(done.stdout)["fields"]["a"]["mean"]) == (1, 2)
    assert "<stdin>:2: " in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["learn", "orders.jsonl", "-o", "orders.jsonl"], "would overwrite"),
        (["learn", "orders.jsonl", "--sensitive", "customer.emial"], "did you mean customer.email?"),
        (["learn", "topic:orders"], "give it with --config"),
        (["compare", "p.json", "-"], "no records to compare"),
    ],
)
def test_a_mistake_is_explained(folder, arguments, words):
    done = profile(folder, *arguments, stdin="")
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_a_file_needs_neither_kafka_nor_a_database(folder):
    call = [sys.executable, "-X", "importtime", "-m", "rulestream", "profile", "compare", "p.json", "orders.jsonl"]
    imports = subprocess.run(call, cwd=folder, capture_output=True, text=True, check=True).stderr
    assert [
        name for name in ("numpy", "confluent_kafka", "sqlalchemy", "rdflib", "datasketches") if name in imports
    ] == ["numpy"]

import base64
import csv
import io
import json
import os
import pty
import subprocess
from decimal import Decimal
from pathlib import Path

import fastavro
import pytest

from tests.support.command import COMMAND, rulestream

RULES = """\
ruleset: orders
stages:
  - name: only
    rules:
      - {name: status-case, field: status, set: upper(status)}
      - {name: total-positive, field: total, test: total > 0}
"""
GOOD, BAD = '{"status":"a","total":1.10}\n', '{"status":"C","total":-2}\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("rules.yaml", RULES)


def save(name, data):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def validate(*arguments, stdin=""):
    return rulestream("validate", "rules.yaml", *arguments, stdin=stdin)


def records(done):
    return [json.loads(line, parse_float=Decimal) for line in done.stdout.splitlines()]


def avro(*rows):
    total = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}
    fields = [{"name": "status", "type": "string"}, {"name": "total", "type": total}]
    file = io.BytesIO()
    fastavro.writer(file, {"type": "record", "name": "Order", "fields": fields}, rows, "snappy")
    return file.getvalue()


def test_every_kind_of_file_gives_the_same_record():
    done = validate(
        save("a.jsonl", GOOD),
        save("b.json", '[\r\n  {"status": "a",\r\n   "total": 1.10}\r\n]'.encode("utf-16")),
        save("c.csv", "Orders\r\n\r\nStatus ;TOTAL\r\na;1,10\r\n".encode("utf-8-sig")),
        save("d.avro", avro({"status": "a", "total": Decimal("1.10")})),
        "-",
        stdin=GOOD,
    )
    first, *others = done.stdout.splitlines()
    assert first.startswith('{"status":"A","total":1.10,"_quality":{"status":"PASS"')
    assert others == [first] * 4
    assert done.returncode == 0


def test_a_failure_exits_1_with_a_summary_by_rule():
    done = validate("--results", "none", stdin=GOOD + BAD + '{"status":"C","total":"x"}\n{}\n')
    assert [record["_quality"]["status"] for record in records(done)] == ["PASS", "FAIL", "FAIL", "PASS"]
    assert done.stderr.splitlines() == [
        "rule            PASS  WARN  FAIL  error  SKIP  changed  first at",
        "status-case        3     -     -      -     1        1",
        "total-positive     1     -     1      1     1        -  <stdin>:2",
        "4 records: 2 PASS, 0 WARN, 2 FAIL",
    ]
    assert done.returncode == 1


def test_unreadable_records_are_told_and_kept_while_the_rest_flow_on():
    unreadable = [b'{"status":', b"[1]", b'{"total":NaN}', b'{"a":1,"a":2}', b'{"status":"\x81"}']
    done = validate(
        save("in.jsonl", b"\n".join([*unreadable, GOOD.replace('"a"', '"é"').encode()])), "--rejects", "rejects.jsonl"
    )
    assert (done.returncode, len(records(done))) == (1, 1)
    assert all(f"in.jsonl:{line}: unreadable: " in done.stderr for line in range(1, 6))
    assert "6 records: 1 PASS, 0 WARN, 0 FAIL, 5 unreadable" in done.stderr
    kept = [json.loads(line) for line in Path("rejects.jsonl").read_text().splitlines()]
    assert [(each["format"], each["file"], each["line"]) for each in kept] == [(1, "in.jsonl", n) for n in range(1, 6)]
    assert [each["record"].encode() for each in kept[:4]] + [base64.b64decode(kept[4]["base64"])] == unreadable
    assert "--encoding" in kept[4]["error"]


def test_a_field_that_no_record_had_is_named_with_the_nearest():
    done = validate(stdin='{"status":"A","totl":1}\n')
    assert "warning: rules read total, and no record had it; did you mean totl?" in done.stderr


def test_now_can_be_fixed_and_the_result_laid_flat():
    save("rules.yaml", RULES + "      - {name: seen, field: seen, set: now()}\n")
    [record] = records(validate("--now", "2024-01-31T12:00:00+01:00", "--layout", "flat", stdin=GOOD))
    assert (record["seen"], record["_quality_status"]) == ("2024-01-31T11:00:00Z", "PASS")


def test_csv_output_is_flat_and_holds_no_formula():
    done = validate("--output-format", "csv", stdin='{"status":"=cmd()","total":-2}\n')
    [row] = csv.DictReader(io.StringIO(done.stdout))
    assert (row["status"], row["total"], row["_quality_status"]) == ("'=CMD()", "-2", "FAIL")


def test_a_column_used_as_number_and_as_text_needs_a_types_line():
    both_ways = RULES + "      - {name: short, test: \"starts_with(total, '0')\"}\n"
    save("rules.yaml", both_ways)
    refused = validate(save("in.csv", "status,total\nA,007\n"))
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "types: {total: string}" in refused.stderr
    save("rules.yaml", "types: {total: string}\n" + both_ways)
    assert records(validate("in.csv"))[0]["total"] == "007"


def test_numbers_that_would_be_compared_as_text_get_a_note():
    rules = RULES + "      - {name: ordered, test: low <= high and first <= last}\n"
    save("rules.yaml", rules)
    noted = validate(save("in.csv", "low,high,first,last\n9,10,a,b\n")).stderr
    assert [f"'{name}' is compared as text" in noted for name in ("low", "high", "first")] == [True, True, False]
    save("rules.yaml", "types: {low: double, high: double}\n" + rules)
    typed = validate("in.csv")
    assert (typed.returncode, "compared as text" in typed.stderr) == (0, False)


def test_change_records_get_their_result_inside_and_the_rest_pass_through():
    source = '"source":{"connector":"postgresql","table":"orders"}'
    insert = f'{{"before":null,"after":{GOOD.strip()},{source},"op":"c","ts_ms":1}}'
    delete = f'{{"before":{BAD.strip()},"after":null,{source},"op":"d","ts_ms":2}}'
    done = validate(stdin=f"{insert}\n{delete}\nnull\n")
    assert records(done)[0]["after"]["_quality"]["status"] == "PASS"
    assert done.stdout.splitlines()[1:] == [delete, "null"]
    assert "3 records: 1 PASS, 0 WARN, 0 FAIL, 2 passed through unchecked" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.jsonl"], "gone.jsonl: no such file"),
        (["--rejects", "./in.jsonl"], "would overwrite"),
        (["--rejects", "rules.yaml"], "would overwrite"),
        (["--now", "yesterday"], "2024-01-31"),
        (["--encoding", "hex"], "is no encoding"),
    ],
)
def test_a_wrong_call_exits_2_before_anything_is_written(arguments, message):
    done = validate(save("in.jsonl", GOOD), *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert (Path("in.jsonl").read_text(), Path("rules.yaml").read_text()) == (GOOD, RULES)


def test_a_closed_standard_input_is_a_wrong_call():
    call = ["sh", "-c", '"$@" <&-', "sh", *COMMAND, "validate", "rules.yaml"]
    done = subprocess.run(call, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "<stdin>: bad file descriptor\n")


def test_output_onto_an_input_is_refused():
    with Path(save("in.jsonl", GOOD)).open("ab") as output:
        done = subprocess.run([*COMMAND, "validate", "rules.yaml", "in.jsonl"], stdout=output, stderr=subprocess.PIPE)
    assert (done.returncode, Path("in.jsonl").read_text()) == (2, GOOD)


@pytest.mark.parametrize("head", ["", "[\n", "status,total\n"], ids=["lines", "array", "csv"])
def test_records_come_out_while_the_input_is_still_open(head):
    text = head + ("a,1.10\n" * 300 if "," in head else GOOD)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, "validate", "rules.yaml"], text=True, **pipes) as process:
        process.stdin.write(text)
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["status"] == "A"
        process.kill()


def test_a_terminal_gets_a_progress_bar():
    screen, terminal = pty.openpty()
    call = [*COMMAND, "validate", "rules.yaml", save("in.jsonl", GOOD)]
    done = subprocess.run(call, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert f"/{len(GOOD)} bytes" in shown
    assert json.loads(done.stdout)["status"] == "A"


@pytest.mark.parametrize(
    ("record", "place"),
    [
        ({"STATUS": "a", "TOTAL": -4}, "total is at TOTAL"),
        ({"table": "t", "type": "insert", "data": {"total": -4}}, "total is at data.total"),
    ],
)
def test_a_file_in_which_rules_miss_every_field_is_an_error_even_beside_a_good_one(record, place):
    done = validate(save("good.jsonl", GOOD), save("odd.jsonl", json.dumps(record)))
    assert (done.returncode, len(records(done))) == (2, 2)
    assert done.stderr.splitlines()[-1].startswith("odd.jsonl: no rule checked anything, because ")
    assert place in done.stderr


def test_records_that_only_lack_the_fields_get_a_warning():
    done = validate(stdin='{"id": 1}')
    assert (done.returncode, "warning: no rule checked anything" in done.stderr) == (0, True)


def test_the_flags_for_a_databases_export():
    flags = ["--columns", "status, total", "--null", "\\N", "--null", "NULL", "--escape", "\\", "--results", "none"]
    done = validate(save("in.csv", '\\N,3\n"2\\" long",NULL\n'), *flags)
    assert [(each["status"], each["total"]) for each in records(done)] == [(None, 3), ('2" LONG', None)]

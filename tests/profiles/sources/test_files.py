import fastavro

from rulestream.io.items import ReadOptions
from rulestream.profiles.drift.detector import DriftOptions
from rulestream.profiles.learning import compare, learn
from rulestream.profiles.sources.files import FileSource
from tests.profiles.support import write_lines


def source(path):
    return FileSource(path, ReadOptions(), {}, print)


def fields(path):
    return learn(source(path), (), None, frozenset())[0].fields


def test_csv_columns_are_typed_by_their_cells(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("price;zip;ok;day\n1,5;01234;TRUE;31.01.2024\nn/a;99999;false;01.02.2024\n2,5;;true;\n")
    found = fields(path)
    assert [each.data_type for each in found.values()] == ["decimal", "text", "boolean", "date"]
    assert (found["price"].mean, found["price"].types["text"], found["day"].max) == (2, 1, "2024-02-01")


def test_a_later_csv_file_is_typed_by_the_profile(tmp_path):
    (tmp_path / "a.csv").write_text("Zip,n\n01234,1\n" + "12345,1\n" * 5)
    (tmp_path / "b.csv").write_text("zip ,n\n" + "12345,1\n" * 5)
    references = learn(source(tmp_path / "a.csv"), (), None, frozenset())
    assert not compare(references, source(tmp_path / "b.csv"), DriftOptions()).deviates


def test_avro_files_are_read(tmp_path):
    schema = {"type": "record", "name": "R", "fields": [{"name": "n", "type": "double"}]}
    with (tmp_path / "a.avro").open("wb") as file:
        fastavro.writer(file, schema, [{"n": 1.5}, {"n": 2.5}])
    assert fields(tmp_path / "a.avro")["n"].mean == 2


def test_only_rows_count_without_their_envelopes_and_results(tmp_path):
    result = {"status": "PASS", "ruleset": "r", "version": "1", "results": []}
    envelope = {"source": {"table": "t", "connector": "postgresql"}, "ts_ms": 1}
    records = [
        envelope | {"op": "c", "before": None, "after": {"n": 1, "_quality": result}},
        envelope | {"op": "d", "before": {"n": 9}, "after": None},
    ]
    found = fields(write_lines(tmp_path / "a.jsonl", records))
    assert (list(found), found["n"].count) == (["n"], 1)

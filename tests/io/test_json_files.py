import itertools
import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulestream.io.json_files import json_documents

DOCUMENTS = [b'{"a":1.10,"b":"Zo\xc3\xab ]}\\""}', b'{"a":1E+2,"b":[{"c":null}]}']
ONE, TWO = (document.decode() for document in DOCUMENTS)
PRETTY = ['{\n  "a": 1.10,\n  "b": "Zoë ]}\\""\n}', '{\n  "a": 1E+2,\n  "b": [\n    {"c": null}\n  ]\n}']
ARRANGEMENTS = {
    "lines": f"{ONE}\n{TWO}\n",
    "blank lines": f"\n{ONE}\n  \n{TWO}",
    "joined files": f"{ONE}\n\ufeff{TWO}\n",
    "array on a line": f"[{ONE},{TWO}]",
    "array of lines": f"[\n{ONE},\n{TWO}\n]\n",
    "trailing comma": f"[\n{ONE},\n{TWO},\n]\n",
    "pretty array": "[\n" + textwrap.indent(",\n".join(PRETTY), "  ") + "\n]",
    "pretty objects": "\n".join(PRETTY),
    "compact, then pretty": f"{ONE}\n{PRETTY[1]}",
    "concatenated": ONE + TWO,
    "two arrays": f"[{ONE}]\n[{TWO}]\n",
}


@pytest.mark.parametrize("name", ["in.json", "in.jsonl", "in"])
@pytest.mark.parametrize("text", ARRANGEMENTS.values(), ids=ARRANGEMENTS)
def test_every_arrangement_gives_the_same_documents(read, name, text):
    assert [document for _, document in read(name, text)] == DOCUMENTS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("arrangement", ["lines", "pretty array"])
def test_json_saved_on_windows_gives_the_same_documents(read, arrangement, encoding):
    data = ARRANGEMENTS[arrangement].replace("\n", "\r\n").encode(encoding)
    assert [document for _, document in read("in.json", data)] == DOCUMENTS


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_documents_come_with_their_first_line(read, end):
    assert [line for line, _ in read("in.json", ARRANGEMENTS["pretty array"].replace("\n", end))] == [2, 6]
    assert [line for line, _ in read("in.jsonl", ARRANGEMENTS["blank lines"].replace("\n", end))] == [2, 4]


@pytest.mark.parametrize("name", ["in.jsonl", "in"])
@pytest.mark.parametrize("broken", ['{"a": 1', '{"a": "x', "[1, 2]", "oops, no", "{", "}", '{"a": ['])
def test_a_broken_first_line_spoils_no_other(read, name, broken):
    assert read(name, f"{broken}\n{ONE}\n{TWO}\n") == [(1, broken.encode()), *enumerate(DOCUMENTS, 2)]


@pytest.mark.parametrize("broken", ['{"a": 1', '{"a": "x}', '{"a": tru}', "12", '"te,xt"', "[1]", "oops"])
def test_a_broken_element_spoils_no_other(read, broken):
    items = read("in.json", f"[\n  {ONE},\n  {broken},\n  {TWO}\n]")
    assert items == [(2, DOCUMENTS[0]), (3, broken.encode()), (4, DOCUMENTS[1])]


def test_an_array_cut_between_elements_is_reported(read):
    [(_, first), (_, damage)] = read("in.json", f"[{ONE},")
    assert first == DOCUMENTS[0]
    assert "no closing ]" in damage.reason


def test_an_endless_array_is_read_as_it_comes():
    chunks = itertools.chain([b"["], itertools.repeat(b'{"a": 1},'))
    assert list(itertools.islice(json_documents(chunks), 3)) == [(1, b'{"a":1}')] * 3


TEXTS = st.text('a"\\{}[],:\né ', max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=5
)


@settings(derandomize=True, deadline=None)
@given(st.lists(VALUES, max_size=4), st.sampled_from([None, 0, 2]), st.integers(1, 9))
def test_any_array_is_split_as_a_parser_would_wherever_chunks_end(values, indent, size):
    data = json.dumps(values, indent=indent).encode()
    chunks = (data[start : start + size] for start in range(0, len(data), size))
    assert [json.loads(document) for _, document in json_documents(chunks)] == values

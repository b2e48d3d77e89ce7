"""`protect` in a rule set that remembers earlier records."""

from tests.engine.support import loads
from tests.engine.test_protection import pseudonym, secret  # noqa: F401
from tests.state.support import Place, change, entries, numbered

HEAD = """
protect: {email: {hmac: PSEUDONYM_KEY}}
history: {last: {per: id, keep: [email]}}
"""
RULES = """
- {name: one-account, field: email, unique: {owner: id}}
- {name: same, test: "previous('last').email == email", message: "it was {previous('last').email}"}
"""


def test_state_sees_clear_values_and_neither_it_nor_the_output_holds_them(tmp_path):
    place = Place("sqlite:///s.db", tmp_path)
    rows = [("c", 1, "jo"), ("c", 2, "jo"), ("u", 2, "al"), ("d", 2, "al")]
    changes = [change(op, {"id": key, "email": f"{name}@example.com"}, key) for op, key, name in rows]
    processed = list(place.engine(RULES, HEAD).process(numbered(changes)))
    place.stores[0].connection.close()
    assert [[entry["status"] for entry in entries(each)] for each in processed[:3]] == [
        ["PASS", "SKIP"],
        ["FAIL", "SKIP"],
        ["PASS", "FAIL"],
    ]
    assert loads(processed[3].value)["before"]["email"] == pseudonym("al@example.com")
    stored = [file.read_bytes() for file in tmp_path.glob("s.db*")]
    assert stored
    assert not any(b"example" in data for data in [*stored, *(each.value for each in processed)])

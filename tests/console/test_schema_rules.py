import json

from tests.console.site import words
from tests.engine.support import PLACEHOLDER, envelope

RULES = "ruleset: orders\nsensitive: [card]\nstages: [{rules: [{name: contract, conforms: order.json}]}]\n"
SCHEMA = {"required": ["id"], "properties": {"qty": {"minimum": 1}, "note": {"maxLength": 1}, "card": {"const": "x"}}}


def test_the_console_shows_each_violation_and_keeps_that_of_an_unavailable_column(site):
    (site.folder / "order.json").write_text(json.dumps(SCHEMA))
    site.rules.write_text(RULES)
    feed, client = site.serve().feed(), site.client("editor")
    feed.load(feed.output(envelope({"qty": 0, "note": "long", "card": "4111"}), "order-1"))
    page = words(client.get("/rules/orders/contract?period=now"))
    for shown in ("$.id", "is required", "$.qty", "must be at least 1", "$.note", "$.card"):
        assert shown in page
    assert "4111" not in page

    feed.load(feed.output(envelope({"id": 1, "qty": 1, "note": PLACEHOLDER}, "u"), "order-1"))
    page = words(client.get("/rules/orders/contract?period=now"))
    assert "$.note" in page
    assert "$.qty" not in page

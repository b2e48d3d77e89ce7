from tests.console.site import words
from tests.mart.feed import SHADOW_RULES, order


def test_the_console_shows_what_a_shadow_rule_would_fail(site):
    site.rules.write_text(SHADOW_RULES)
    feed, client = site.serve().feed(), site.client("editor")
    feed.load(*(feed.output(order(qty=qty), f"order-{qty}") for qty in (1, 50, 60)))

    overview = words(client.get("/"))
    assert "No violations in this period" in overview
    assert "Would fail Would warn Pass Skip few orders 2 0 1 0 size orders 0 2 1 0" in overview
    assert "FAIL order-60 raw/0/2 $.qty not 60" in words(client.get("/rules/orders/few?period=now"))
    assert "few shadow" in words(client.get("/rulesets"))
    [counts] = client.get("/api/v1/shadow-rules?rule=few").json()
    assert (counts["failed"], counts["passed"]) == (2, 1)

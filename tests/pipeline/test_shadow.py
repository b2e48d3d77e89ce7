from tests.mart.feed import SHADOW_RULES, order


def test_shadow_rules_have_metrics_of_their_own_and_quarantine_nothing(shop, start):
    shop.rules.write_text(SHADOW_RULES)
    shop.pipeline["quarantine"] = f"{shop.name}.held"
    shop.publish([order(qty=1), order(qty=50)])
    running = start("run", shop.file)
    assert [each.header("rulestream.status") for each in shop.outputs(at_least=2)] == ["PASS", "PASS"]

    running.wait_for(lambda: running.metric("rulestream_shadow_results_total") == 4)
    assert running.metric("rulestream_shadow_results_total", rule="few", status="FAIL") == 1
    assert running.metric("rulestream_results_total", rule="few") == 0

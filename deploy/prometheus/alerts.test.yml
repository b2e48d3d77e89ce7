# promtool test rules deploy/prometheus/alerts.test.yml
# Each alert is asked about twice: when it has to be silent, and when it has to fire.
rule_files: [alerts.yml]
tests:
  - name: every instance goes
    interval: 1m
    input_series:
      - {series: 'rulestream_records_total{pipeline="orders"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: RulestreamAbsent, eval_time: 12m}
      - alertname: RulestreamAbsent
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No instance of rulestream run is being scraped.

  - name: one of ours goes down, and a stranger
    interval: 1m
    input_series:
      - {series: 'up{job="j", instance="a"}', values: 1x10 0x20}
      - {series: 'up{job="j", instance="stranger"}', values: 0x30}
      - {series: 'rulestream_ready{job="j", instance="a", part="orders"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: RulestreamInstanceDown, eval_time: 12m}
      - alertname: RulestreamInstanceDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: a}
            exp_annotations:
              summary: a does not answer.

  - name: a short outage, then a long one
    interval: 1m
    input_series:
      - {series: 'rulestream_ready{instance="a", part="orders"}', values: 1 0 0 0 1 0x10}
    alert_rule_test:
      - {alertname: RulestreamNotReady, eval_time: 3m}
      - alertname: RulestreamNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, part: orders}
            exp_annotations:
              summary: orders on a gets no work done. Its /readyz says why.

  - name: one instance of two pauses
    interval: 1m
    input_series:
      - {series: 'rulestream_paused{instance="a", pipeline="orders"}', values: 0 0 1}
      - {series: 'rulestream_paused{instance="b", pipeline="orders"}', values: 0 0 0}
    alert_rule_test:
      - {alertname: RulestreamPaused, eval_time: 1m}
      - alertname: RulestreamPaused
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: orders}
            exp_annotations:
              summary: orders has paused over dead letters. Fix the setting that its log names.

  - name: a backlog that grows, one that shrinks, and a small one
    interval: 1m
    input_series:
      - {series: 'rulestream_lag{pipeline="orders"}', values: 0+2000x30}
      - {series: 'rulestream_lag{pipeline="shrinking"}', values: 900000-2000x30}
      - {series: 'rulestream_lag{pipeline="small"}', values: 0+10x30}
    alert_rule_test:
      - {alertname: RulestreamFallingBehind, eval_time: 10m}
      - alertname: RulestreamFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: orders}
            exp_annotations:
              summary: orders is behind and not catching up. Add workers, up to one for each partition.

  - name: a single dead letter
    interval: 1m
    input_series:
      - {series: 'rulestream_dead_letters_total{pipeline="orders"}', values: 0 0 1x30}
    alert_rule_test:
      - {alertname: RulestreamDeadLetters, eval_time: 25m}
      - alertname: RulestreamDeadLetters
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: orders}
            exp_annotations:
              summary: orders has dead-lettered records. Fix the cause, then run rulestream redrive.

  - name: a refused change, until it is fixed
    interval: 1m
    input_series:
      - {series: 'rulestream_reload_refused{pipeline="orders"}', values: 0 1 1 1 0}
    alert_rule_test:
      - {alertname: RulestreamRulesRefused, eval_time: 4m}
      - alertname: RulestreamRulesRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: orders}
            exp_annotations:
              summary: orders rejected its changed rules. It runs on the old ones only until a restart.

  - name: one field is gone, and another is only rare
    interval: 1m
    input_series:
      - {series: 'rulestream_missing_field_records{pipeline="orders", ruleset="r", field="qty"}', values: 300+300x15}
      - {series: 'rulestream_missing_field_records{pipeline="orders", ruleset="r", field="gift"}', values: 300 0x14}
    alert_rule_test:
      - {alertname: RulestreamFieldMissing, eval_time: 9m}
      - alertname: RulestreamFieldMissing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: orders, ruleset: r, field: qty}
            exp_annotations:
              summary: Records of orders lack qty, so its rules are skipped.

  - name: one instance changes its rules and the other never does
    interval: 1m
    input_series:
      - {series: 'rulestream_ruleset_info{instance="a", pipeline="orders", ruleset="orders", version="1"}', values: 1x60}
      - {series: 'rulestream_ruleset_info{instance="b", pipeline="orders", ruleset="orders", version="1"}', values: 1x20 stale}
      - {series: 'rulestream_ruleset_info{instance="b", pipeline="orders", ruleset="orders", version="2"}', values: _x21 1x30}
    alert_rule_test:
      - {alertname: RulestreamVersionsDiffer, eval_time: 25m}
      - alertname: RulestreamVersionsDiffer
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: orders, ruleset: orders}
            exp_annotations:
              summary: Instances of orders use different versions of orders.

  - name: one worker dies, then many
    interval: 1m
    input_series:
      - {series: 'rulestream_worker_restarts_total{instance="a"}', values: 0 1x20 2+1x10}
    alert_rule_test:
      - {alertname: RulestreamWorkersDying, eval_time: 15m}
      - alertname: RulestreamWorkersDying
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Workers on a keep dying. Look at its memory limit and its log.

  - name: a channel refuses an alert
    interval: 1m
    input_series:
      - {series: 'rulestream_alert_undelivered_total{route="failures", channel="hook"}', values: 0 0 1 1}
    alert_rule_test:
      - {alertname: RulestreamAlertsUndelivered, eval_time: 1m}
      - alertname: RulestreamAlertsUndelivered
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, channel: hook}
            exp_annotations:
              summary: The channel hook permanently rejected alerts. They are in the undelivered topic.

  - name: the mart catches up, then stands still
    interval: 1m
    input_series:
      - {series: 'rulestream_mart_lag{group="g"}', values: 900000-2000x40 820000x50}
    alert_rule_test:
      - {alertname: RulestreamMartFallingBehind, eval_time: 40m}
      - alertname: RulestreamMartFallingBehind
        eval_time: 85m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The mart is behind and not catching up, so the console shows old figures.

# These watch the service. What is wrong with the data is for `rulestream alert` to tell.
groups:
  - name: rulestream
    rules:
      - alert: RulestreamAbsent
        expr: absent(rulestream_records_total)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No instance of rulestream run is being scraped.

      - alert: RulestreamInstanceDown
        expr: up == 0 and on (job, instance) last_over_time(rulestream_ready[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: RulestreamNotReady
        expr: rulestream_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.part }} on {{ $labels.instance }} gets no work done. Its /readyz says why."

      - alert: RulestreamPaused
        expr: max by (pipeline) (rulestream_paused) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }} has paused over dead letters. Fix the setting that its log names."

      - alert: RulestreamFallingBehind
        expr: >-
          sum by (pipeline) (rulestream_lag) > 10000
          and sum by (pipeline) (rulestream_lag) >= sum by (pipeline) (rulestream_lag offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} is behind and not catching up. Add workers, up to one for each partition."

      - alert: RulestreamDeadLetters
        expr: sum by (pipeline) (increase(rulestream_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} has dead-lettered records. Fix the cause, then run rulestream redrive."

      - alert: RulestreamRulesRefused
        expr: max by (pipeline) (rulestream_reload_refused) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} rejected its changed rules. It runs on the old ones only until a restart."

      - alert: RulestreamFieldMissing
        expr: max by (pipeline, ruleset, field) (rulestream_missing_field_records) >= 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Records of {{ $labels.pipeline }} lack {{ $labels.field }}, so its rules are skipped."

      - alert: RulestreamVersionsDiffer
        expr: count by (pipeline, ruleset) (group by (pipeline, ruleset, version) (rulestream_ruleset_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Instances of {{ $labels.pipeline }} use different versions of {{ $labels.ruleset }}."

      - alert: RulestreamWorkersDying
        expr: increase(rulestream_worker_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "Workers on {{ $labels.instance }} keep dying. Look at its memory limit and its log."

      - alert: RulestreamAlertsUndelivered
        expr: sum by (channel) (increase(rulestream_alert_undelivered_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The channel {{ $labels.channel }} permanently rejected alerts. They are in the undelivered topic."

      - alert: RulestreamMartFallingBehind
        expr: sum(rulestream_mart_lag) > 10000 and sum(rulestream_mart_lag) >= sum(rulestream_mart_lag offset 5m)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The mart is behind and not catching up, so the console shows old figures.

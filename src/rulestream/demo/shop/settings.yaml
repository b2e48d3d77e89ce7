name: shop
kafka:
  bootstrap.servers: ${DEMO_BROKER}
# The embedded broker has neither transactions nor calls to create topics.
guarantee: at_least_once
create_topics: false
pipelines:
  - {name: orders, input: orders.raw, output: orders.validated, ruleset: orders.yaml}
alerts:
  console: ${DEMO_CONSOLE}
  channels:
    terminal: {type: webhook, url: "${DEMO_PAGER}"}
  routes:
    - {name: failures, kind: result, status: FAIL, to: terminal, digest: 1m}
    - {name: findings, kind: [check, profile, anomaly], status: [WARN, FAIL], to: terminal, digest: 1m}
mart:
  url: sqlite:///quality.db
  attributes: {channel: channel_name, status: status}
  indicators:
    - name: Orders
      limits: {green: 0.98, yellow: 0.95}
      of:
        - {name: Valid now, pipeline: orders, weight: 3}
        - {name: Totals add up, pipeline: orders, rule: total-adds-up}
        - {name: Customers can be reached, check: missing-emails}
        - {name: As usual, profile: orders}
databases:
  warehouse: sqlite:///warehouse.db
profiles:
  watch:
    - {name: orders, topic: orders.raw, learn: 200, window: 100}
monitors:
  delay: 5s

# Every service in docker-compose.yml reads this file.
name: shop
kafka:
  bootstrap.servers: kafka:19092
registry:
  url: http://registry:8081
http: {host: 0.0.0.0, port: 9464}

pipelines:
  - name: orders
    input: orders.raw
    output: orders.validated
    ruleset: ../../rulesets/orders.yaml

alerts:
  console: http://localhost:8080
  channels:
    oncall: {type: email, smtp: "smtp://mailpit:1025", from: quality@example.com, to: [oncall@example.com]}
  routes:
    - {name: failures, status: FAIL, to: oncall, digest: 5m}
    - {name: drift, kind: [profile, anomaly], status: WARN, to: oncall}

mart:
  url: postgresql://rulestream:example@postgres/mart
  retention: 7d
  attributes: {channel: channel_name}
  indicators:
    - name: shop
      of:
        - {pipeline: orders, weight: 2}
        - {check: email-given}

profiles:
  watch:
    - {name: orders, topic: orders.validated}

monitors: {}

databases:
  shop: postgresql://rulestream:example@postgres/shop

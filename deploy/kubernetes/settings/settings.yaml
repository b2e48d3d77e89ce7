# Every service reads this file, and needs only the variables in its own sections.
name: shop
kafka:
  bootstrap.servers: kafka.kafka.svc:9092
http: {host: 0.0.0.0, port: 9464}

pipelines:
  - name: orders
    input: orders.raw
    output: orders.validated
    ruleset: ../rules/orders.yaml

alerts:
  channels:
    oncall:
      type: email
      smtp: smtp://mail.example.com:587
      username: quality@example.com
      password: ${SMTP_PASSWORD}
      from: quality@example.com
      to: [oncall@example.com]
  routes:
    - {name: failures, status: FAIL, to: oncall, digest: 5m}

mart:
  url: ${MART_URL}
  retention: 90d
  indicators:
    - {pipeline: orders}

profiles:
  watch:
    - {name: orders, topic: orders.validated}

monitors: {}

databases:
  shop: ${SHOP_URL}

checks:
  folder: ../checks

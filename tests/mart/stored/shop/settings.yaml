name: shop
kafka: {bootstrap.servers: "${BROKER}"}
guarantee: at_least_once
create_topics: false
pipelines:
  - {name: orders, input: raw, output: good, ruleset: orders.yaml}
databases: {shop: "sqlite:///shop.db"}
mart:
  url: ${MART}
  attributes: {channel: channel}
  indicators:
    - {name: Sales, of: [{pipeline: orders}, {check: phones}, {profile: feed}]}
profiles:
  watch:
    - {name: feed, topic: good, learn: 40, window: 20}

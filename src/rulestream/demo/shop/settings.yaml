name: shop
kafka:
  bootstrap.servers: ${DEMO_BROKER}
# The embedded broker has neither transactions nor calls to create topics.
guarantee: at_least_once
create_topics: false
pipelines:
  - {name: orders, input: orders.raw, output: orders.validated, ruleset: orders.yaml}

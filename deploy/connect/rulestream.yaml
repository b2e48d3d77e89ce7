name: shop
kafka:
  bootstrap.servers: ${KAFKA_BOOTSTRAP:-localhost:9092}
http:
  port: ${METRICS_PORT:-9464}
pipelines:
  - name: orders
    input: shop.public.orders
    output: shop.orders.validated
    ruleset: orders.yaml
    layout: flat          # a table has no place for a nested result
    results: violations

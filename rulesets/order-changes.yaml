# yaml-language-server: $schema=../schemas/ruleset.schema.json
ruleset: order-changes
description: What may happen to a row of orders, as Debezium reports it. The table needs REPLICA IDENTITY FULL.
include: [common.yaml]

# Only for JSON without schemas: with Avro or Connect schemas, the schema says this.
types:
  total: {type: decimal, scale: 2, encoding: base64}
  shipped_at: {type: timestamp, unit: us}

stages:
  - name: validate
    rules:
      - name: starts-as-new
        field: status
        when: _op == 'insert'
        test: status == 'new'
        severity: WARN
      - name: transition
        description: A row of this table is a step that an order may take. Any other fails.
        field: status
        when: changed(status)
        message: "an order cannot go from {_before.status} to {status}"
        table:
          rows:
            - {if: {_before.status: new, status: [paid, cancelled]}}
            - {if: {_before.status: paid, status: [shipped, refunded]}}
            - {if: {_before.status: shipped, status: refunded}}
      - name: total-is-settled
        field: total
        when: _op == 'update' and _before.status != 'new'
        test: not changed(total)
        message: "the total of a settled order went from {_before.total} to {total}"
      - {name: same-customer, use: unchanged, with: {column: customer_id}}
      - name: shipped-has-time
        field: shipped_at
        when: status == 'shipped'
        test: shipped_at <= now()
        on_null: fail

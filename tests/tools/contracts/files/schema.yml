version: 2
models:
  - name: orders
    description: One row for each order.
    data_tests:
      - dbt_utils.expression_is_true:
          arguments: {expression: total = net + tax}
      - dbt_utils.expression_is_true: {name: rounded, expression: "round(total, 2) = total"}
      - dbt_expectations.expect_table_row_count_to_be_between: {min_value: 1, max_value: 3, strictly: true}
      - dbt_utils.unique_combination_of_columns: {name: one-open, combination_of_columns: [customer_id, status]}
    columns:
      - name: id
        data_type: bigint
        constraints: [{type: primary_key}]
      - name: customer_id
        tests:
          - relationships: {to: "ref('people')", field: id}
          - relationships: {name: paid-by-adults, to: "source('raw', 'adults')", field: id, where: "status = 'paid'"}
      - name: status
        description: Where the order stands.
        data_tests:
          - accepted_values:
              arguments: {values: [open, paid, "it's"]}
              config: {severity: warn}
          - not_null: {config: {enabled: false}}
      - name: priority
        tests:
          - accepted_values: {values: [1, 2]}
          - dbt_utils.not_null_proportion: {at_least: 0.5}
      - name: total
        data_type: numeric(8,2)
        tests:
          - dbt_utils.accepted_range: {min_value: 0, inclusive: false}
          - dbt_expectations.expect_column_mean_to_be_between: {max_value: 100}
      - name: paid_on
        tests:
          - not_null: {config: {where: "STATUS in ('paid') and not (total < 1)"}}
          - not_null: {name: paid-if-like, config: {where: "status like 'pa%'"}}
  - name: people
    config: {alias: customers}
    columns:
      - name: id
        tests: [unique, not_null]
      - name: country
        tests:
          - dbt_expectations.expect_column_values_to_be_in_set: {value_set: [DE, NO]}
      - name: Post Code
        quote: true
        tests:
          - dbt_expectations.expect_column_values_to_match_regex: {regex: "[0-9]{4}"}
          - dbt_utils.not_empty_string
seeds:
  - name: rates
    config:
      column_types: {code: varchar(2), rate: float}
snapshots:
  - name: old_orders
    columns:
      - {name: qty, constraints: [{type: check, expression: qty <> 0}]}
sources:
  - name: raw
    schema: main
    loaded_at_field: loaded
    freshness:
      warn_after: {count: 12, period: hour}
      error_after: {count: 2, period: day}
    tables:
      - name: adults
      - {name: archive, freshness: null}

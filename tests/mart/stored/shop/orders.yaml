ruleset: orders
description: Every part of a definition.
lookups:
  regions: {values: {DE: Centre, FR: West}}
types: {postage: "decimal(4,2)"}
sensitive: [email, phone]
templates:
  at-most: {params: [column, limit], rule: {field: "${column}", test: "_value <= ${limit}"}}
stages:
  - name: standardise
    rules:
      - {name: channel-case, field: channel, set: lower(channel)}
      - {name: region, field: region, set: "lookup('regions', country)"}
      - name: postage
        table: {hit: unique, rows: [{if: {total: "[0..100)"}, then: {postage: 4.5}}, {if: {total: ">= 100"}, then: {postage: 0}}]}
  - name: validate
    stop_on: FAIL
    rules:
      - {name: total, use: at-most, with: {column: total, limit: 1000}, severity: WARN, tags: [money]}
      - {name: email, field: email, when: email != null, test: is_email(email), message: "{email} is no address"}
      - name: quantity
        description: Something was ordered.
        each: items[*]
        field: qty
        until_fail:
          - {name: given, test: qty >= 0, on_null: fail, fix: 0}
          - {name: positive, test: qty > 0, message: "{qty} is too few"}

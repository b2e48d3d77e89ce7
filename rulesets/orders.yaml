# yaml-language-server: $schema=../schemas/ruleset.schema.json
ruleset: orders
description: Sales orders with their items.

lookups:
  channels:
    values: {0: Online, 1: Online, 2: Phone, 3: Shop}

sensitive: [customer.email]

stages:
  - name: standardise
    rules:
      - name: status-case
        field: status
        set: upper(trim(status))
      - name: email-case
        field: customer.email
        set: lower(trim(customer.email))

  - name: augment
    rules:
      - name: channel-name
        field: channel_name
        set: lookup('channels', channel)

  - name: validate
    rules:
      - name: status-known
        description: An order is open, paid or cancelled.
        field: status
        test: status in ['OPEN', 'PAID', 'CANCELLED']
        severity: WARN
        message: "{status} is no status that we know"
        fix: {value: UNKNOWN}
      - name: email-valid
        field: customer.email
        test: is_email(customer.email)
        severity: WARN
        tags: [contact]
      - name: quantity
        each: items[*]
        field: qty
        until_fail:
          - {name: positive, test: qty > 0, on_null: fail}
          - {name: plausible, test: qty < 1000, severity: WARN, message: "{qty} of {sku} is unusually many"}
      - name: total-adds-up
        description: The total is the sum of the items, to the cent.
        field: total
        test: total == sum(item.qty * item.price for item in items)
        message: "the items come to {sum(item.qty * item.price for item in items)}, not {total}"
        tags: [finance]

  - name: decide
    rules:
      - name: volume
        each: items[*]
        field: volume
        when: qty > 0
        table:
          rows:
            - {if: {qty: "< 10"}, then: {volume: low}}
            - {if: {qty: "[10..50)"}, then: {volume: medium}}
            - {if: {qty: ">= 50"}, then: {volume: high}}

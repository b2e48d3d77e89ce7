# The benchmark's rules. The peers hold the same ones: see kafka-streams/, quix/ and zen_peer.py.
ruleset: orders

types:
  items[*].line_total: decimal(12,2)

lookups:
  channels:
    values: {0: Web, 1: App, 2: Phone, 3: Shop}

stages:
  - name: standardise
    rules:
      - name: status-case
        field: status
        set: upper(trim(status))
      - name: email-case
        field: customer.email
        set: lower(trim(customer.email))
      - name: country-case
        field: customer.country
        set: upper(customer.country)

  - name: augment
    rules:
      - name: channel-name
        field: channel_name
        set: lookup('channels', channel)
      - name: line-total
        each: items[*]
        field: line_total
        set: qty * price

  - name: validate
    rules:
      - name: id-format
        field: order_id
        test: matches(order_id, 'SO-[0-9]{9}')
      - name: status-known
        field: status
        test: status in ['OPEN', 'PAID', 'SHIPPED', 'CANCELLED']
        severity: WARN
        message: "{status} is no status that we know"
        fix: {value: UNKNOWN}
      - name: currency-known
        field: currency
        test: currency in ['EUR', 'GBP', 'USD']
      - name: email-format
        field: customer.email
        test: matches(customer.email, '[a-z0-9._]+@[a-z0-9-]+\.[a-z]{2,6}')
        severity: WARN
      - name: name-given
        field: customer.name
        test: len(trim(customer.name)) > 0
      - name: shipping-range
        field: shipping
        test: 0 <= shipping <= 50
        severity: WARN
      - name: sku-format
        each: items[*]
        field: sku
        test: matches(sku, '[A-Z]{3}-[0-9]{4}')
      - name: quantity
        each: items[*]
        field: qty
        until_fail:
          - {name: positive, test: qty > 0, on_null: fail}
          - {name: plausible, test: qty < 1000, severity: WARN, message: "{qty} is a lot"}
      - name: price-positive
        each: items[*]
        field: price
        test: price > 0
      - name: total-adds-up
        field: total
        test: total == sum(item.qty * item.price for item in items) + shipping
        message: "{total} is not the sum of the items and shipping"

  - name: decide
    rules:
      - name: priority
        field: priority
        until_pass:
          - {name: high, test: total >= 1500 and status == 'PAID', set: {value: HIGH}}
          - {name: medium, test: total >= 500, set: {value: MEDIUM}}
          - {name: low, set: {value: LOW}}

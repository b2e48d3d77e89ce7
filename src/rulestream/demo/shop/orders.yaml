ruleset: orders
lookups:
  channels: {values: {0: Online, 1: Phone, 2: Shop}}
sensitive: [email]
history:
  by-card: {per: card, within: 1m}
stages:
  - name: standardise
    rules:
      - {name: status-case, field: status, set: upper(trim(status))}
  - name: augment
    rules:
      - {name: channel-name, field: channel_name, set: "lookup('channels', channel)"}
  - name: validate
    rules:
      - name: status-known
        description: An order is open, paid or cancelled.
        field: status
        test: status in ['OPEN', 'PAID', 'CANCELLED']
        severity: WARN
        fix: {value: UNKNOWN}
      - name: email-valid
        description: We can write to the customer.
        field: email
        test: is_email(email)
        severity: WARN
        message: "{email} is no address"
      - name: quantity
        description: Every item has a believable quantity.
        each: items[*]
        field: qty
        until_fail:
          - {name: present, test: qty != null, fix: 0, message: "{sku} has no quantity"}
          - {name: plausible, test: qty < 1000, severity: WARN, message: "{qty} of {sku} is unusually many"}
      - name: total-adds-up
        description: The total is the sum of the items, to the cent.
        field: total
        test: total == sum(item.qty * item.price for item in items)
        message: "the items come to {sum(item.qty * item.price for item in items)}, not {total}"
      - name: paid-once
        description: No two orders have the same payment.
        field: payment
        unique: true
      - name: card-rate
        description: A card pays for at most three orders a minute.
        field: card
        test: len(recent('by-card')) < 3
        severity: WARN
        message: "it has paid for {len(recent('by-card'))} other orders within a minute"
  - name: decide
    rules:
      - name: shipping
        field: shipping
        until_pass:
          - {name: collected, test: channel_name == 'Shop', set: {value: none}}
          - {name: large, test: total >= 50, set: {value: free}}
          - {name: other, set: {value: standard}}

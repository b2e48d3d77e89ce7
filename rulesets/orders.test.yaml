# yaml-language-server: $schema=../schemas/test.schema.json
tests:
  - name: an untidy order is mended and augmented
    record:
      status: " paid"
      channel: 3
      customer: {email: " C17@Example.com"}
      items: [{sku: PEN-01, qty: 3, price: 1.10}]
      total: 3.30
    status: PASS
    fields: {status: PAID, channel_name: Shop, customer.email: c17@example.com}

  - name: an unknown status is replaced, with a warning
    record: {status: on hold}
    status: WARN
    results:
      status-known: {status: WARN, message: ON HOLD is no status that we know}
    fields: {status: UNKNOWN}

  - name: a bad address only warns
    record: {customer: {email: c17 at example.com}}
    status: WARN
    results: {email-valid: WARN}

  - name: every item needs a quantity
    record:
      items: [{sku: A, qty: 0}, {sku: B}, {sku: C, qty: 1000}]
    status: FAIL
    results:
      quantity/positive: [FAIL, FAIL, PASS]
      quantity/plausible: [SKIP, SKIP, WARN]

  - name: the total is exact to the cent
    record: {items: [{qty: 3, price: 0.10}], total: 0.31}
    status: FAIL
    results:
      total-adds-up: {status: FAIL, message: "the items come to 0.30, not 0.31"}

  - name: volumes change at 10 and at 50
    record:
      items: [{qty: 9}, {qty: 10}, {qty: 49}, {qty: 50}]
    fields:
      items[0].volume: low
      items[1].volume: medium
      items[2].volume: medium
      items[3].volume: high

# yaml-language-server: $schema=../schemas/test.schema.json
now: 2025-06-01T12:00:00Z

tests:
  - name: an order starts as new
    op: insert
    record: {status: new}
    status: PASS
    results: {starts-as-new: PASS, transition: SKIP}

  - name: an order that starts as paid warns
    op: insert
    record: {status: paid}
    status: WARN

  - name: a snapshot may show any status
    op: snapshot
    record: {status: refunded}
    status: PASS

  - name: a new order may be paid, and change its total
    before: {status: new, total: 10.00, customer_id: 17}
    record: {status: paid, total: 12.00, customer_id: 17}
    status: PASS

  - name: a paid order may be shipped
    before: {status: paid}
    record: {status: shipped, shipped_at: 2025-06-01T09:30:00Z}
    status: PASS

  - name: a shipped order may be refunded
    before: {status: shipped}
    record: {status: refunded}
    status: PASS

  - name: an order cannot be shipped unpaid, or without a time
    before: {status: new}
    record: {status: shipped}
    status: FAIL
    results:
      transition: {status: FAIL, message: an order cannot go from new to shipped}
      shipped-has-time: FAIL

  - name: a paid order keeps its total and its customer
    before: {status: paid, total: "A+g=", customer_id: 17}    # 10.00, as Debezium sends it
    record: {status: paid, total: "BLA=", customer_id: 23}    # 12.00
    results:
      total-is-settled: {status: FAIL, message: the total of a settled order went from 10.00 to 12.00}
      same-customer: FAIL

  - name: an update without its old row cannot be judged
    op: update
    record: {status: paid}
    status: PASS
    results:
      transition: {status: SKIP, reason: unavailable}

# yaml-language-server: $schema=../schemas/test.schema.json
tests:
  - name: the next payment of a card, however its number is written
    earlier:
      - record: {payment_id: p1, card: "4000 0001", seq: 1, amount: 600, paid_at: "2026-01-05T10:00:00Z"}
    record: {payment_id: p2, card: "40000001", seq: 2, amount: 400, paid_at: "2026-01-05T10:10:00Z"}
    results: {no-gap: PASS, hourly-limit: PASS}

  - name: a payment that is sent again
    earlier:
      - record: {payment_id: p1, card: "40000001", seq: 1, amount: 600, paid_at: "2026-01-05T10:00:00Z"}
    record: {payment_id: p1, card: "40000001", seq: 1, amount: 600, paid_at: "2026-01-05T10:00:00Z"}
    results:
      once: {status: FAIL, message: duplicate of record 1}
      velocity: SKIP

  - name: a fourth payment within the hour
    earlier:
      - record: {payment_id: p1, card: "40000001", seq: 1, amount: 300, paid_at: "2026-01-05T10:00:00Z"}
      - record: {payment_id: p2, card: "40000001", seq: 2, amount: 300, paid_at: "2026-01-05T10:20:00Z"}
      - record: {payment_id: p3, card: "40000001", seq: 3, amount: 300, paid_at: "2026-01-05T10:40:00Z"}
    record: {payment_id: p5, card: "40000001", seq: 5, amount: 300, paid_at: "2026-01-05T10:59:59Z"}
    results:
      no-gap: {status: WARN, message: 5 follows 3}
      velocity: FAIL
      hourly-limit: FAIL

# yaml-language-server: $schema=../schemas/ruleset.schema.json
# Rules that see earlier records: a duplicate, a gap in a sequence, and a rate limit.
ruleset: payments
sensitive: [card]

history:
  by-card: {per: card, keep: [seq, amount], within: 1h, time: paid_at}

stages:
  - name: standardise
    rules:
      - {name: card-digits, field: card, set: "replace(card, ' ', '')"}

  - name: deduplicate
    # A payment that was sent twice stops here, so it does not count towards its card's limits.
    stop_on: FAIL
    rules:
      - {name: once, field: payment_id, unique: {within: 7d, time: paid_at}}

  - name: validate
    rules:
      - name: no-gap
        field: seq
        test: seq == previous('by-card').seq + 1
        severity: WARN
        message: "{seq} follows {previous('by-card').seq}"
      - name: velocity
        description: A card pays at most three times in an hour.
        test: len(recent('by-card')) < 3
      - name: hourly-limit
        field: amount
        test: sum(earlier.amount for earlier in recent('by-card')) + amount <= 1000

ruleset: orders
stages:
  - name: standardise
    rules:
      - name: status-case
        field: status
        set: upper(trim(status))
      - name: total-not-negative
        field: total
        test: total >= 0
        severity: WARN
        fix: abs(total)
  - name: validate
    rules:
      - name: email-present
        field: email
        test: email != null
        severity: WARN
      - name: shipped-after-ordered
        field: shipped_at
        test: shipped_at >= ordered_on
      - name: closed-stays-closed
        field: status
        when: _op == 'update'
        test: _before.status != 'C' or status == 'C'

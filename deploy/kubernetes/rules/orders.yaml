ruleset: orders
stages:
  - name: validate
    rules:
      - {name: quantity, each: "items[*]", field: qty, test: qty > 0}

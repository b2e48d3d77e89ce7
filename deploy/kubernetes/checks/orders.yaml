schedule: "0 * * * *"
checks:
  - name: order-unique
    template: uniqueness
    with: {table: orders, columns: [id]}

description: The shop's customers.
schedule: "* * * * *"
checks:
  - name: email-given
    template: null_share
    with: {table: customers, column: email}
  - name: customer-unique
    template: uniqueness
    with: {table: customers, columns: [id]}

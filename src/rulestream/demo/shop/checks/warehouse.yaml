event: {topic: warehouse.loaded}
checks:
  - name: missing-emails
    description: No single order needs an email address, but a channel that loses many has a problem.
    template: null_share
    with: {table: orders, column: email, by: channel}
    bounds: [{max: 10}]
  - name: one-row-an-order
    template: uniqueness
    with: {table: orders, columns: id}

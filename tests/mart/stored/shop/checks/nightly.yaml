checks:
  - {name: phones, template: null_share, with: {table: customers, column: phone, by: country}, bounds: [{max: 30}]}
  - {name: mix, template: chi_square, with: {table: customers, columns: country}}
  - {name: revenue, template: forecast, with: {table: sales, column: amount, daily: day}}

apiVersion: v3.1.0
kind: DataContract
id: shop
version: 1.0.0
status: active
schema:
  - id: orders_id
    name: Orders
    physicalName: orders
    description: One row for each order.
    properties:
      - {name: id, logicalType: integer, primaryKey: true, logicalTypeOptions: {format: u16}}
      - name: customer
        physicalName: customer_id
        logicalType: integer
        required: true
        description: Who ordered.
        relationships:
          - to: schema/customers_id/properties/customer_key
      - name: status
        logicalType: string
        physicalType: varchar(6)
        quality:
          - {metric: invalidValues, arguments: {validValues: [open, paid, "it's"]}, mustBe: 0, severity: warning}
          - {id: few-blanks, metric: missingValues, arguments: {missingValues: [null, ""]}, mustBeLessThan: 50, unit: percent}
      - name: total
        logicalType: number
        logicalTypeOptions: {exclusiveMinimum: 0, maximum: 1000, multipleOf: 0.01}
        quality:
          - {id: mean, type: sql, query: "SELECT avg({property}) FROM {object}; -- all days", mustBeBetween: [0, 100]}
      - name: placed
        logicalType: timestamp
        logicalTypeOptions: {minimum: "2020-01-01T00:00:00Z", timezone: true}
      - name: due
        logicalType: date
        logicalTypeOptions: {format: dd.MM.yyyy, maximum: 31.12.2030, exclusiveMaximum: true}
      - name: address
        logicalType: object
        properties:
          - {name: zip, logicalType: string, required: true, logicalTypeOptions: {pattern: '^\d{5}$'}}
      - name: lines
        logicalType: array
        logicalTypeOptions: {minItems: 1}
        items:
          logicalType: object
          properties:
            - {name: qty, logicalType: integer, required: true, logicalTypeOptions: {minimum: 1}}
    quality:
      - {id: some, metric: rowCount, mustBeGreaterThan: 1, schedule: 0 6 * * *, scheduler: cron}
      - {id: repeats, metric: duplicateValues, arguments: {properties: [customer, status]}, mustBeLessOrEqualTo: 1}
  - id: customers_id
    name: customers
    properties:
      - {id: customer_key, name: id, logicalType: integer, primaryKey: true}
      - name: email
        logicalType: string
        logicalTypeOptions: {format: email}
        unique: true
        classification: confidential
        description:
slaProperties:
  - {property: latency, value: 2, unit: d, element: Orders.placed}

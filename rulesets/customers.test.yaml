# yaml-language-server: $schema=../schemas/test.schema.json
now: 2025-06-01

tests:
  - name: a regular customer is tidied and placed
    record:
      {name: " Customer   17", kind: person, country: "no", email: c17@example.com, born: 1984-03-09, orders_last_year: 12}
    status: PASS
    fields: {name: Customer 17, country: NO, region: Europe, segment: regular}

  - name: a phone number will do
    record: {name: Customer 23, kind: company, country: GB, phone: +44 (20) 7946-0023, orders_last_year: 50}
    status: PASS
    results: {reachable/email: WARN, reachable/phone: PASS, reachable: PASS}
    fields: {phone: "+442079460023", segment: key account}

  - name: a customer who cannot be reached warns
    record: {name: Customer 42, kind: person, country: DE, phone: "12", orders_last_year: 11}
    status: WARN
    results: {reachable: WARN}
    fields: {segment: occasional}

  - name: an unknown country ends the run
    record: {name: Customer 58, kind: robot, country: XX}
    status: FAIL
    results:
      country/known: {status: FAIL, message: XX is not among the countries}
      kind-known: SKIP

  - name: a name and a country are required
    record: {name: " "}
    results: {name-present: FAIL, country/present: FAIL, country/known: SKIP}

  - name: nobody is born tomorrow
    record: {name: Customer 61, kind: person, country: US, born: 2025-06-02, orders_last_year: 0}
    results: {born-already: FAIL}
    fields: {segment: dormant}

  - name: odd values are pointed out
    record: {name: A company whose name is too long for a label, kind: firm, country: JP, orders_last_year: 5001}
    results: {name-fits: WARN, kind-known: FAIL, orders-plausible: WARN, segment: FAIL}

  - name: a company below fifty orders is a business
    record: {name: Customer 70, kind: company, country: BR, orders_last_year: 49}
    fields: {segment: business, region: Americas}

  - name: without a count of orders the segment is unknown
    record: {name: Customer 71, kind: person, country: BR}
    results:
      segment: {status: WARN, row: 1}
    fields: {segment: unknown}

# yaml-language-server: $schema=../schemas/ruleset.schema.json
ruleset: customers
description: Customer master data, built mostly from the templates in common.yaml.
include: [common.yaml]

types:
  orders_last_year: int

lookups:
  countries: {file: data/countries.csv, key: code}

sensitive: [name, email, phone, born]

stages:
  - name: standardise
    rules:
      - {name: name-tidy, use: tidy, with: {column: name}}
      - {name: country-case, use: upper-code, with: {column: country}}
      - name: phone-digits
        field: phone
        set: regex_replace(phone, '[ ()/-]', '')

  - name: identify
    description: A customer without a name or a country is not worth a closer look.
    stop_on: FAIL
    rules:
      - {name: name-present, use: required, with: {column: name}}
      - name: country
        until_fail:
          - {name: present, use: required, with: {column: country}}
          - {name: known, use: in-lookup, with: {column: country, lookup: countries}}

  - name: validate
    rules:
      - {name: name-fits, use: max-length, with: {column: name, length: 40}, severity: WARN}
      - {name: born-already, use: not-in-future, with: {column: born}}
      - {name: kind-known, use: code-list, with: {column: kind, allowed: [person, company]}}
      - {name: orders-plausible, use: between, with: {column: orders_last_year, low: 0, high: 5000}, severity: WARN}
      - name: reachable
        description: We need one way to reach a customer.
        severity: WARN
        on_null: fail
        message: there is neither an email address nor an international phone number
        until_pass:
          - {name: email, use: email, with: {column: email}}
          - {name: phone, use: pattern, with: {column: phone, pattern: '\+[1-9][0-9]{6,14}'}}

  - name: decide
    rules:
      - name: region
        field: region
        set: lookup('countries', country).region
      - name: segment
        field: segment
        table: {hit: unique, file: customer-segments.csv}

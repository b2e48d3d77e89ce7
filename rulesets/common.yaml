# yaml-language-server: $schema=../schemas/library.schema.json
description: Templates for the checks that most tables need.

templates:
  required:
    description: The field is there, and is more than white space.
    params: [column]
    rule:
      field: ${column}
      test: not is_blank(_value)
      message: "${column} is missing"

  tidy:
    description: Trims text, and makes each run of white space one space.
    params: [column]
    rule:
      field: ${column}
      set: regex_replace(trim(_value), '\s+', ' ')

  upper-code:
    description: Trims a code, and writes it in capitals.
    params: [column]
    rule:
      field: ${column}
      set: upper(trim(_value))

  code-list:
    description: The field is one of the allowed values.
    params: [column, allowed]
    rule:
      field: ${column}
      test: _value in ${allowed}
      message: "{_value} is not on the list"

  in-lookup:
    description: The field is a key of the lookup.
    params: [column, lookup]
    rule:
      field: ${column}
      when: _value != null
      test: lookup('${lookup}', _value) != null
      message: "{_value} is not among the ${lookup}"

  between:
    description: A number lies within the bounds, which are allowed too.
    params: [column, low, high]
    rule:
      field: ${column}
      test: ${low} <= _value <= ${high}
      message: "{_value} is not from ${low} to ${high}"

  max-length:
    description: Text has at most so many characters.
    params: [column, length]
    rule:
      field: ${column}
      test: len(_value) <= ${length}
      message: "{len(_value)} characters are more than ${length}"

  pattern:
    description: The whole text matches a pattern, which holds no single quote.
    params: [column, pattern]
    rule:
      field: ${column}
      test: matches(_value, r'${pattern}')

  email:
    description: The field is an email address.
    params: [column]
    rule:
      field: ${column}
      test: is_email(_value)

  not-in-future:
    description: A date or a timestamp is no later than today, in UTC.
    params: [column]
    rule:
      field: ${column}
      test: date(_value) <= today()

  unchanged:
    description: No update changes the field.
    params: [column]
    rule:
      field: ${column}
      when: _op == 'update'
      test: not changed(_value)

templates:
  null_share:
    description: The percentage of rows in which a column is null.
    takes:
      table: &table {kind: table}
      column: {kind: column}
      by: &by {kind: columns, optional: true, description: Gives one result for each of their values.}
      daily: &daily {kind: column, type: time, optional: true, description: Checks one day's rows at a time.}
    sql: |
      SELECT {{ by | dimensions }}
        coalesce(100.0 * (count(*) - count({{ column }})) / nullif(count(*), 0), 0) AS value,
        count(*) AS total,
        count(*) - count({{ column }}) AS bad
      FROM {{ table }}
      WHERE {{ daily | on_the_day }}
      {% if by %} GROUP BY {{ by }} {% endif %}
    bounds: [{max: 0}]

  pattern:
    description: How many values do not match a regular expression. Nulls are left out.
    takes:
      table: *table
      column: {kind: column, type: text}
      pattern: {kind: pattern, description: It has to match the whole value.}
      by: *by
      daily: *daily
    sql: |
      {% set misfits %}
        count(*) - count(CASE WHEN
        {% if dialect == 'postgresql' %}
          CAST({{ column }} AS text) ~ ('^(?:' || {{ pattern }} || ')$')
        {% elif dialect in ('sqlite', 'duckdb') %}
          regexp_full_match(CAST({{ column }} AS text), {{ pattern }})
        {% elif dialect in ('mysql', 'mariadb') %}
          CAST({{ column }} AS char) REGEXP concat('(?-imsx)^(?:', {{ pattern }}, ')(?!(?s).)')
        {% else %}
          regexp_like({{ column }}, concat(concat('^(', {{ pattern }}), ')$'), 'c')
        {% endif %}
        THEN 1 END)
      {% endset %}
      SELECT {{ by | dimensions }} {{ misfits }} AS value, count(*) AS total, {{ misfits }} AS bad
      FROM {{ table }}
      WHERE {{ column }} IS NOT NULL AND {{ daily | on_the_day }}
      {% if by %} GROUP BY {{ by }} {% endif %}
    bounds: [{max: 0}]

  uniqueness:
    description: How many rows repeat the key of another. Keys with a null are left out.
    takes:
      table: *table
      columns: {kind: columns, description: The key.}
      by: {kind: columns, optional: true, description: The key has to be unique within each of their values.}
      daily: *daily
    sql: |
      SELECT {{ by | dimensions }}
        coalesce(sum(key_rows_ - 1), 0) AS value,
        coalesce(sum(key_rows_), 0) AS total,
        coalesce(sum(key_rows_ - 1), 0) AS bad
      FROM (
        SELECT {% for column in by %} {{ column }}, {% endfor %} count(*) AS key_rows_
        FROM {{ table }}
        WHERE {% for column in columns %} {{ column }} IS NOT NULL AND {% endfor %} {{ daily | on_the_day }}
        GROUP BY {% for column in by %} {{ column }}, {% endfor %} {{ columns }}
      ) counted
      {% if by %} GROUP BY {{ by }} {% endif %}
    bounds: [{max: 0}]

  foreign_key:
    description: How many rows point to no row of a parent table. Keys with a null are left out.
    takes:
      table: *table
      columns: {kind: columns}
      parent: {kind: table}
      parent_columns: {kind: columns, of: parent, like: columns}
      by: *by
      daily: *daily
    sql: |
      SELECT {{ by | dimensions }}
        count(*) - count(parent.key_1_) AS value,
        count(*) AS total,
        count(*) - count(parent.key_1_) AS bad
      FROM {{ table }} child
      LEFT JOIN (
        SELECT DISTINCT
        {% for column in parent_columns %} {{ column }} AS key_{{ loop.index }}_ {{ ',' if not loop.last }} {% endfor %}
        FROM {{ parent }}
      ) parent
      ON {% for column in columns %} {{ column }} = parent.key_{{ loop.index }}_ {{ 'AND' if not loop.last }} {% endfor %}
      WHERE {% for column in columns %} {{ column }} IS NOT NULL AND {% endfor %} {{ daily | on_the_day }}
      {% if by %} GROUP BY {{ by }} {% endif %}
    bounds: [{max: 0}]

  freshness:
    description: The hours since the latest time in a column. Times over an hour in the future are left out.
    takes:
      table: *table
      column: {kind: column, type: time}
      hours: {kind: number, default: 24, description: The greatest age that passes.}
      by: *by
    method: age
    sql: |
      {% set time %} {% if dialect == 'sqlite' %} instant({{ column }}) {% else %} {{ column }} {% endif %} {% endset %}
      {% set has_come %}
        {% if dialect == 'sqlite' %} NOT coalesce(julianday({{ time }}) > julianday('now', '+1 hour'), 0)
        {% elif dialect == 'mssql' %} {{ time }} <= dateadd(hour, 1, CURRENT_TIMESTAMP)
        {% else %} {{ time }} <= CURRENT_TIMESTAMP + INTERVAL '1' HOUR {% endif %}
      {% endset %}
      {% if by %}
        SELECT {{ by | dimensions }} max(CASE WHEN {{ has_come }} THEN {{ time }} END) AS value
        FROM {{ table }} GROUP BY {{ by }}
      {% else %}
        SELECT max({{ time }}) AS value FROM {{ table }} WHERE {{ has_come }}
      {% endif %}
    bounds: [{max: hours}]
    if_empty: FAIL

  functional_dependency:
    description: >-
      For each pair of values, how many rows share the first and differ in the second. Rows with a null are left out.
    takes:
      table: *table
      columns: {kind: columns, description: Those that decide.}
      determine: {kind: column, description: The one that has to follow from them.}
      key: {kind: columns, optional: true, description: "Gives one result for each row, under this key."}
    sql: |
      {% set conflicts %}
        sum(count(*)) OVER (PARTITION BY {{ columns }}) - sum(count(*)) OVER (PARTITION BY {{ columns }}, {{ determine }})
      {% endset %}
      SELECT {{ (key + columns + [determine]) | unique(attribute='sql', case_sensitive=true) | list | dimensions }}
        {{ conflicts }} AS value,
        count(*) AS total,
        CASE WHEN {{ conflicts }} > 0 THEN count(*) ELSE 0 END AS bad
      FROM {{ table }}
      WHERE {% for column in columns %} {{ column }} IS NOT NULL AND {% endfor %} {{ determine }} IS NOT NULL
      GROUP BY {% for column in key %} {{ column }}, {% endfor %} {{ columns }}, {{ determine }}
    bounds: [{max: 0}]

  mahalanobis:
    description: >-
      For each row, its squared distance from the fitted mean, allowing for how the columns vary together.
      Rows with a null are left out.
    takes:
      table: *table
      columns: {kind: columns, type: number}
      key: {kind: columns, description: What tells the rows apart.}
      confidence: {kind: number, default: 0.99, description: The share of normally distributed rows that pass.}
      daily: *daily
    method: mahalanobis
    sql: |
      SELECT {{ key | dimensions }}
      {% for column in columns %} {{ column }} AS x{{ loop.index }} {{ ',' if not loop.last }} {% endfor %}
      FROM {{ table }}
      WHERE {% for column in columns %} {{ column }} IS NOT NULL AND {% endfor %} {{ daily | on_the_day }}
    bounds: [{max: limit, severity: WARN}]

  chi_square:
    description: How far the spread of rows over categories is from the fitted reference (a test of homogeneity).
    takes:
      table: *table
      columns: {kind: columns, description: Their values are the categories.}
      count: {kind: column, type: number, optional: true, description: For a table that holds counts already.}
      confidence: {kind: number, default: 0.95, description: The share of unchanged samples that pass.}
      daily: *daily
    method: chi_square
    sql: |
      SELECT {{ columns | dimensions }} {% if count %} sum({{ count }}) {% else %} count(*) {% endif %} AS value
      FROM {{ table }}
      WHERE {{ daily | on_the_day }}
      GROUP BY {{ columns }}
    bounds: [{max: limit}]

  forecast:
    description: A day's total against its ARIMA forecast from the days before. A day without rows counts as 0.
    takes:
      table: *table
      daily: {kind: column, type: time, description: Says which day a row belongs to.}
      column: {kind: column, type: number, optional: true, description: "Is added up; without it, rows are counted."}
      only: {kind: column, optional: true, like: equal_to, description: Keeps the rows in which it is `equal_to`.}
      equal_to: {kind: text, optional: true}
    method: forecast
    sql: |
      {% set day %} {% if dialect == 'sqlite' %} local_date({{ daily }}) {% else %} CAST({{ daily }} AS date) {% endif %}
      {% endset %}
      SELECT {{ day }} AS day, {% if column %} sum({{ column }}) {% else %} count(*) {% endif %} AS value
      FROM {{ table }}
      WHERE {{ daily | on_the_day }}
      {% if only and dialect in ('mysql', 'mariadb') %} AND concat({{ only }}) = {{ equal_to }}
      {% elif only %} AND CAST({{ only }} AS text) = {{ equal_to }} {% endif %}
      GROUP BY {{ day }}
    bounds:
      - {min: forecast - 1.959964 * stddev, max: forecast + 1.959964 * stddev, severity: WARN}
      - {min: forecast - 2.575829 * stddev, max: forecast + 2.575829 * stddev, severity: FAIL}

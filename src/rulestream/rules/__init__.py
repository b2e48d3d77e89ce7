"""Rule sets. Knows nothing of Kafka or of wire formats.

`loader` turns a file into a `RuleSet`, `plan` type-checks that against a schema, and `compiler` turns the plan into a
Python function. `program.Program` does the last two and runs the result on records. `interpreter` runs a plan directly.
"""

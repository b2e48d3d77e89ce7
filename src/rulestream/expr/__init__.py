"""The expression language and its values. Knows nothing of rule sets.

Text goes through `lexer` and `parser` to an `Expression`, whose tree the `checker` annotates with types. `codegen`
compiles it to Python, and `evaluator` interprets it; both get their semantics from `operators` and `functions`.
"""

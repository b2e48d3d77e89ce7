"""Real parts and helpers that the tests and benchmarks share."""

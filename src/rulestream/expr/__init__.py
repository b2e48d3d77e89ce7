"""Expressions and the values they work on. Knows no rule sets."""

"""Compiles a rule set to one Python function."""

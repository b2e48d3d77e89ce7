"""Changing rule sets and checks files, which stay the source of truth."""

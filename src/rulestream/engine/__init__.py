"""Runs rule sets on batches of records, for every command, the console and the Python API."""

"""Reads YAML files, validates them against models, and reports errors with their positions."""

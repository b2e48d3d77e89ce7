"""Checks: SQL that looks across rows and over time, held against bounds."""

"""Drift detection: compares records with a reference profile."""

"""Holding records against a reference profile."""

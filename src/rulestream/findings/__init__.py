"""Findings: their format and ids, and the outbox that sends them."""

"""Findings: their format and ids, their table in the mart, and the outbox that sends them."""

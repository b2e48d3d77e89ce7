"""Findings on their way from the mart to the findings topic or, with no Kafka, to the alert routes."""

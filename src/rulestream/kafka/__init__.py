"""Kafka clients: admin, consumers, producers and stored offsets."""

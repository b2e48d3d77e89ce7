"""Kafka: the loop, transactions, workers, health and metrics."""

"""JSON, plain and as Kafka Connect writes it."""

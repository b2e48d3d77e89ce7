"""Rule sets: loading, compiling and their results. Knows no Kafka and no wire format."""

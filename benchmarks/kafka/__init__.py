"""The parts that run from Kafka to Kafka, each contender as a process of its own."""

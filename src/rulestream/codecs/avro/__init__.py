"""Avro's binary encoding, read and changed in place so that what no rule wrote keeps its bytes."""

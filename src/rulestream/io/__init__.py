"""Reading and writing files: text, CSV, JSON and Avro containers."""

"""Rules over files: what `validate` does, in parts that other commands can use."""

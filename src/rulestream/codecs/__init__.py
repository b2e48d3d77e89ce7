"""Bytes to records and back: one codec for each format, behind the interface in `base`."""

"""Bytes in, annotated bytes out: joins rule sets to formats for every command."""

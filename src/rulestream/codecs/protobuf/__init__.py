"""Protobuf, which passes through unread."""

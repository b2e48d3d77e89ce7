"""Queries on the mart, for the console and indicators. Each takes a connection from `Mart.reading()`."""

"""What rules remember between records: histories and unique values, in memory or in a database."""

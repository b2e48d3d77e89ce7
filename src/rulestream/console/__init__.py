"""The web console: reports on the mart, and editors for rule sets, checks and profiles."""

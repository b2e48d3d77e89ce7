"""SQL checks: queries that look across rows and over time, with bounds on the values that they return."""

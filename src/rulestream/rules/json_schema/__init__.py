"""JSON Schemas for `conforms` rules. Import its modules on first use, since the validator is slow to load."""

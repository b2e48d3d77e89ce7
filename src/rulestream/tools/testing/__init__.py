"""A rule set's tests: records, and what should become of them."""

"""The Quix Streams peer. It runs in an environment of its own, so it imports nothing of rulestream."""

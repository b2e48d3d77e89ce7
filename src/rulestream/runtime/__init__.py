"""What every long-running service shares: the runner, health, logs, metrics and workers."""

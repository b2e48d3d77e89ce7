"""The settings file: one for every role, each reading only its own sections."""

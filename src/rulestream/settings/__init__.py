"""The settings file. All services share it, and each reads only its own sections."""

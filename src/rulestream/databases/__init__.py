"""The databases that the settings name, for reading only."""

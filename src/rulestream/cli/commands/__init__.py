"""A module for each command, holding a function `command`."""

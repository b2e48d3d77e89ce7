"""A module for each command, holding `command`: a function, or a Typer of subcommands."""

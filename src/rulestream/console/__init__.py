"""The web face of the mart: see quality, find the cause, change a rule."""

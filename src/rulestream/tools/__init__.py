"""For rule authors: lint, tests, explain, diff and a first project. Nothing here prints."""

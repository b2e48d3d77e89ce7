"""Files as people save them: text, tables and YAML, with errors that point at the place."""

"""Alembic runs this file. `schema.py` hands it a connection that already holds the lock."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()

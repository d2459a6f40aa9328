"""Alembic's entry point. It migrates on the connection of `Database`, which also owns the transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()

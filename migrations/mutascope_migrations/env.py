"""Run by Alembic, on the connection and within the transaction of its caller."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()

"""Alembic, on a connection of ours."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

import mutascope_migrations
from mutascope.errors import BadInput


def upgrade(connection: Connection, revision: str = "head") -> None:
    command.upgrade(_config(connection), revision)


def _config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(mutascope_migrations.FOLDER).replace("%", "%%"))
    return config


def is_current(connection: Connection, name: str) -> bool:
    """Raises BadInput if it is newer."""
    scripts = ScriptDirectory.from_config(_config(connection))
    found = set(MigrationContext.configure(connection).get_current_heads())
    if not found <= {script.revision for script in scripts.walk_revisions()}:
        raise BadInput(f"The database {name} was written by a newer Mutascope. Upgrade this one.")
    return found == set(scripts.get_heads())

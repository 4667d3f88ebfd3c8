"""Runs the Alembic migrations on one of our database connections."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine

import mutascope_migrations
from mutascope.errors import BadInput
from mutascope.text import headline
from mutascope_server.db import key_file


def upgrade(connection: Connection, revision: str = "head") -> bool:
    """Migrate the database, and return whether that encrypted any credentials."""
    has_encrypted = False

    def encrypt(text: str) -> str:
        nonlocal has_encrypted
        has_encrypted = True
        return key_file.encrypt(connection.engine.url, text)

    config = _config(connection)
    config.attributes["encrypt"] = encrypt
    command.upgrade(config, revision)
    return has_encrypted


def erase_old_rows(engine: Engine) -> None:
    """Erase credentials' former plain text, which both databases keep in their files until a VACUUM."""
    connection = engine.raw_connection()  # these statements cannot run within a transaction
    try:
        if engine.dialect.name == "sqlite":
            connection.execute("VACUUM")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            connection.set_autocommit(True)
            connection.execute("VACUUM FULL project")
    except engine.dialect.loaded_dbapi.Error as error:
        raise BadInput(
            "The credentials are now encrypted, but their old text could not be erased: "
            f"{headline(str(error))}. Run VACUUM on the database, or on Postgres VACUUM FULL project."
        ) from None
    finally:
        connection.invalidate()


def _config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(mutascope_migrations.FOLDER).replace("%", "%%"))
    return config


def is_current(connection: Connection, name: str) -> bool:
    """Return whether the database is at the latest revision. Raise BadInput if a newer release wrote it."""
    scripts = ScriptDirectory.from_config(_config(connection))
    found = set(MigrationContext.configure(connection).get_current_heads())
    if not found <= {script.revision for script in scripts.walk_revisions()}:
        raise BadInput(f"The database {name} was written by a newer Mutascope. Upgrade this one.")
    return found == set(scripts.get_heads())

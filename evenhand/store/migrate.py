"""Bring a database to this release's schema, or say why it cannot be used."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from evenhand.errors import Conflict
from evenhand.store.database import Database, lock

_IN_WHEEL = Path(__file__).with_name("migrations")
_IN_CHECKOUT = Path(__file__).parents[2] / "alembic"


def alembic_config() -> Config:
    config = Config()
    folder = _IN_WHEEL if _IN_WHEEL.exists() else _IN_CHECKOUT
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def is_current(database: Database) -> bool:
    database.require_reachable()
    with database.read() as session:
        revision = MigrationContext.configure(session.connection()).get_current_revision()
    scripts = ScriptDirectory.from_config(alembic_config())
    if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise Conflict("A newer Evenhand has migrated this database. Upgrade this one to use it.")
    return revision == scripts.get_current_head()


def migrate(database: Database) -> None:
    if not is_current(database):
        config = alembic_config()
        with database.write() as session:
            if not database.is_sqlite:  # It may be slow, or wait for another that is.
                for timeout in ("lock_timeout", "idle_in_transaction_session_timeout"):
                    session.execute(text(f"SET LOCAL {timeout} = 0"))
            lock(session, "migration")
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")


def prepare(database: Database) -> None:
    """SQLite is one process's own, so it is migrated. A shared Postgres waits for its operator."""
    if database.is_sqlite:
        migrate(database)
    elif not is_current(database):
        raise Conflict("The database's schema is behind this release. Run `evenhand migrate`.")

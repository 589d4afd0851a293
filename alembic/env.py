"""Migrates the connection that Evenhand hands over, or else the database that its settings name."""

from alembic import context
from sqlalchemy import Connection

from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.tables import Base


def run(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=Base.metadata, render_as_batch=True)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with Database(Settings()).write() as session:
        run(session.connection())

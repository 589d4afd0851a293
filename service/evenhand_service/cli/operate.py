"""Commands that run the service or work on its database."""

import math
import os
import tempfile
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.errors import InvalidInput

if TYPE_CHECKING:
    from evenhand.settings import Settings
    from evenhand.store.database import Database
    from evenhand.store.storage import Storage

commands = typer.Typer()
keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


def _settings() -> "Settings":
    from pydantic import ValidationError

    from evenhand.errors import describe_faults
    from evenhand.limits import limits
    from evenhand.settings import Settings

    # Datasets, caches and the first key are for this user alone.
    os.umask(0o077)
    try:
        limits()
        settings = Settings()
    except ValidationError as error:
        faults = [
            {**fault, "loc": [f"EVENHAND_{name}".upper() for name in fault["loc"]]}
            for fault in error.errors()
        ]
        raise InvalidInput(describe_faults(faults)) from None
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=settings.data_dir).close()
        (libraries := settings.data_dir / "libraries").mkdir(exist_ok=True)
    except OSError as error:
        raise InvalidInput(
            f"Cannot write in {settings.data_dir}: {error.strerror}. Set another EVENHAND_DATA_DIR."
        ) from None
    # The user may have no other folder to write in. Numba turns to the first of these where it
    # cannot keep its kernels beside their source.
    for variable in ("XDG_CACHE_HOME", "MPLCONFIGDIR", "TMPDIR"):
        os.environ.setdefault(variable, str(libraries))
    tempfile.tempdir = None
    return settings


def _database() -> "Database":
    from evenhand.store.database import Database
    from evenhand.store.migrate import prepare

    database = Database(_settings())
    prepare(database)
    return database


def open_storage(*, adopt: bool = False) -> "Storage":
    from evenhand.logs import configure_logs
    from evenhand.store.database import Database
    from evenhand.store.maintenance import prepare_storage
    from evenhand.store.migrate import prepare

    settings = _settings()
    configure_logs()
    database = Database(settings, statement_seconds=math.inf)
    prepare(database)
    return prepare_storage(settings, database, adopt=adopt)


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")] = 8000,
) -> None:
    """Run the API and the console. With no broker set, run the jobs too."""
    settings = _settings()
    from evenhand_service import server

    server.serve(settings, host=host, port=port)


@commands.command()
def worker() -> None:
    """Run jobs from Redis and Postgres, through Celery."""
    settings = _settings()
    from evenhand.logs import configure_logs
    from evenhand_workers.app import work

    configure_logs()
    work(settings)


@commands.command()
def migrate() -> None:
    """Upgrade the database to this release."""
    from evenhand.store import migrate
    from evenhand.store.database import Database

    migrate.migrate(Database(_settings(), statement_seconds=math.inf))
    typer.echo("The database is up to date.", err=True)


@keys.command("create")
def create_key(
    workspace: Annotated[str, typer.Option(help="The key sees only this workspace.")],
    read_only: Annotated[bool, typer.Option("--read-only", help="It may change nothing.")] = False,
) -> None:
    """Print a new key. It cannot be shown again."""
    from evenhand.store import keys

    with _database().write() as session:
        key_id, secret = keys.create_key(session, workspace, read_only=read_only)
    typer.echo(f"Created {key_id} in the workspace {workspace}.", err=True)
    typer.echo(secret)


@keys.command("list")
def list_keys() -> None:
    """List the keys' ids, one a line."""
    from evenhand.store import keys

    with _database().read() as session:
        rows = keys.list_keys(session)
    width = max((len(row.workspace) for row in rows), default=0)
    for row in rows:
        access = "revoked" if row.revoked_at else "read-only" if row.read_only else "read-write"
        created = f"{datetime.fromtimestamp(row.created_at, UTC):%Y-%m-%d}"
        typer.echo(f"{row.id}  {row.workspace:{width}}  {access:10}  {created}  {row.origin}")


@keys.command("revoke")
def revoke_key(key: Annotated[str, typer.Argument(help="The key's id, or the key.")]) -> None:
    """Shut a key out, at once."""
    from evenhand.store import keys

    with _database().write() as session:
        key_id = keys.revoke_key(session, key)
    typer.echo(f"Revoked {key_id}.", err=True)

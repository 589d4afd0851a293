"""One way in to SQLite and Postgres.

SQLite has one writer at a time. On Postgres writers run side by side, each locking what it depends
on, always in this order: names (`lock`), datasets, plans, monitors, jobs, units, the outbox.
"""

import errno
import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import psycopg
from sqlalchemy import (
    URL,
    ClauseElement,
    Compiled,
    Connection,
    Double,
    Engine,
    Select,
    create_engine,
    event,
    exc,
    text,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.orm.exc import ObjectDeletedError
from sqlalchemy.sql.functions import FunctionElement

from evenhand.errors import EvenhandError, NotFound, OutOfSpace, Unavailable
from evenhand.settings import Settings
from evenhand.store import postgres
from evenhand.store.postgres import Step

SERVER_CONNECTIONS = 10
_POSTGRES_DISK_FULL = "53100"
# The connection, a rollback, resources, a lock, and an operator's doing.
_POSTGRES_PASSING = ("08", "40", "53", "55", "57")
_SQLITE_PASSING = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_CANTOPEN", "SQLITE_IOERR")


class Now(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, the one clock that all workers share."""

    type = Double()
    inherit_cache = True


@compiles(Now, "postgresql")
def _postgres_now(*_: Any, **__: Any) -> str:
    return "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


class Database:
    engine: Engine
    _reader: Engine

    def __init__(
        self,
        settings: Settings,
        *,
        connections: int = SERVER_CONNECTIONS,
        statement_seconds: float = postgres.STATEMENT_SECONDS,
    ) -> None:
        """Up to `connections` to Postgres are kept, and as many again are opened in a rush."""
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.is_sqlite = settings.database_url is None
        if settings.database_url is None:
            self._reader = _sqlite_engine(settings.data_dir / "evenhand.sqlite3")
        else:
            self._reader = postgres.postgres_engine(
                settings.database_url.get_secret_value(),
                connections=connections,
                statement_seconds=statement_seconds,
            )
        self.engine = self._reader.execution_options()
        event.listen(self.engine, "begin", _begin_immediate if self.is_sqlite else postgres.begin)

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Each query stands alone, so a reader never holds up a writer."""
        with explained(), Session(self._reader, autoflush=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, committed on the way out. It must not compute or wait for a network."""
        with (
            self._making_room(),
            explained(),
            Session(self.engine, expire_on_commit=False) as session,
            session.begin(),
        ):
            yield session

    def at_once(self, steps: Sequence[Step], *, durable: bool = True) -> list[list[Any]]:
        """The rows of each step, all run as one transaction.

        It reaches Postgres as one message, so a slow network or a pause of this process never
        lengthens its locks. Unless it is `durable`, a crash of Postgres may undo it.
        """
        if not self.is_sqlite:
            with explained():
                return postgres.run_script(self._reader, steps, durable=durable)
        only_reads = all(isinstance(statement, Select) for statement, _ in steps)
        # The driver alone, since SQLAlchemy takes ten times as long as SQLite over such steps.
        with self._making_room(), explained(), closing(self._reader.raw_connection()) as pooled:
            connection = cast(sqlite3.Connection, pooled.driver_connection)
            with connection:
                connection.execute("BEGIN" if only_reads else "BEGIN IMMEDIATE")
                compiled = ((_for_sqlite(statement), values) for statement, values in steps)
                return [
                    connection.execute(each.string, each.construct_params(values) or {}).fetchall()
                    for each, values in compiled
                ]

    @contextmanager
    def _making_room(self) -> Iterator[None]:
        """A log that cannot grow would refuse every write, even a job's failure or a deletion."""
        try:
            yield
        except OutOfSpace:
            with suppress(OutOfSpace, Unavailable):
                self.empty_log()
            raise

    def require_reachable(self) -> None:
        """For an operator at the start, who unlike a caller may be told the driver's reason."""
        try:
            self._reader.connect().close()
        except exc.DBAPIError as error:
            reason = str(error.orig).partition("\n")[0]
            variable = "EVENHAND_DATA_DIR" if self.is_sqlite else "EVENHAND_DATABASE_URL"
            raise Unavailable(f"The database of {variable} cannot be used: {reason}") from None

    def require_spare_connection(self) -> None:
        """This process may have all that it needs while a worker can get none."""
        if not self.is_sqlite:
            spare = self._reader.pool.recreate()
            with explained():
                spare.connect().invalidate()

    def empty_log(self) -> None:
        """SQLite's log keeps the pages of deleted rows until it is emptied."""
        if self.is_sqlite:
            with self.read() as session:
                session.execute(text("PRAGMA wal_checkpoint(TRUNCATE)"))

    def close(self) -> None:
        """Give up the idle connections. Later use opens new ones."""
        self._reader.dispose()


def lock(session: Session, *name: str) -> None:
    """Until this transaction ends, hold up any other that asks for the same name."""
    if session.get_bind().dialect.name == "postgresql":
        key = int.from_bytes(hashlib.sha256(repr(name).encode()).digest()[:8], signed=True)
        session.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": key})


def _sqlite_engine(path: Path) -> Engine:
    if not path.exists():
        path.touch(mode=0o600)
        # Only a new file can be told to give the space of deleted rows back to the disk.
        with closing(sqlite3.connect(path, timeout=60)) as new:
            new.execute("PRAGMA auto_vacuum=FULL")
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 60, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in (
            "journal_mode=WAL",
            "journal_size_limit=67108864",
            "foreign_keys=ON",
            "secure_delete=ON",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


@cache
def _for_sqlite(statement: ClauseElement) -> Compiled:
    return statement.compile(dialect=sqlite.dialect(paramstyle="named"))


def _begin_immediate(connection: Connection) -> None:
    # A transaction that takes the write lock late can lose another's update.
    connection.exec_driver_sql("BEGIN IMMEDIATE")


@contextmanager
def explained() -> Iterator[None]:
    """Turn a lost database or a full disk into the error that says so."""
    try:
        yield
    except Exception as error:
        if (known := explain(error)) and known is not error:
            raise known from error
        raise


def explain(error: BaseException) -> EvenhandError | None:
    if isinstance(error, EvenhandError):
        return error
    if isinstance(error, ObjectDeletedError):
        return NotFound("It was deleted while it was being read.")
    cause = getattr(error, "orig", error)
    if (
        getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL
        or f"(os error {errno.ENOSPC})" in str(cause)  # Polars keeps only the text
    ):
        return OutOfSpace("The disk is full, so nothing was stored. Free some space and try again.")
    if postgres.is_out_of_connections(cause):
        return Unavailable(
            "The database has no connection to spare, so jobs wait. Raise its max_connections, "
            "lower EVENHAND_SLOTS, or put a pooler before it."
        )
    if _will_pass(error):
        return Unavailable("The database cannot be reached. Try again in a moment.")
    return None


def _will_pass(error: BaseException) -> bool:
    """Drivers also call it operational when a table is missing, and waiting cannot mend that."""
    cause = getattr(error, "orig", error)
    if isinstance(cause, sqlite3.Error):
        return getattr(cause, "sqlite_errorname", "").startswith(_SQLITE_PASSING)
    if isinstance(cause, psycopg.OperationalError):
        return cause.sqlstate is None or cause.sqlstate.startswith(_POSTGRES_PASSING)
    return isinstance(error, exc.TimeoutError) or getattr(error, "connection_invalidated", False)

"""Connections to Postgres that notice a frozen server, and keep no state for a pooler to lose."""

import math
import selectors
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from functools import cache, partial
from typing import Any, cast

import psycopg
from psycopg.errors import ConnectionTimeout
from sqlalchemy import ClauseElement, Connection, Engine, create_engine, event, exc, make_url
from sqlalchemy.dialects.postgresql.psycopg import dialect
from sqlalchemy.engine import Compiled

Step = tuple[ClauseElement, Mapping[str, Any]]
"""A statement that is built once, and the values of its parameters."""

CONNECT_SECONDS = 3
POOL_SECONDS = 5
# After this much silence, a second connection asks whether the server is only busy.
SILENCE_SECONDS = 3
VERDICT_SECONDS = 2
STATEMENT_SECONDS = 120

_LOCK_TIMEOUT = "15s"
# A paused process must not keep its locks.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'; "
    f"SET LOCAL lock_timeout = '{_LOCK_TIMEOUT}'"
)
# A queue's statistics are always out of date, so the planner is held to the indexes.
_SCRIPT_SETTINGS = {"lock_timeout": _LOCK_TIMEOUT, "jit": "off"} | {
    f"enable_{way}": "off" for way in ("seqscan", "bitmapscan", "sort", "hashjoin", "mergejoin")
}
_BEGIN_SCRIPT = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;" + "".join(
    f"SET LOCAL {name} = '{value}';" for name, value in _SCRIPT_SETTINGS.items()
)
# A refused connection has no SQLSTATE. The last is PgBouncer's wording.
_FULL = ("too many clients", "too many connections", "connection slots", "no more connections")


def is_out_of_connections(error: BaseException) -> bool:
    return isinstance(error, psycopg.OperationalError) and any(s in str(error) for s in _FULL)


class _WatchedConnection(psycopg.Connection[Any]):
    """A frozen server's kernel still acknowledges packets, so TCP's own timeouts never fire."""

    gives_up: Callable[[float], bool] = staticmethod(lambda silence: silence > VERDICT_SECONDS)

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        heard_at = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif self.gives_up(time.monotonic() - heard_at):
                    self.close()
                    raise ConnectionTimeout("the server does not answer")
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value


class _Server:
    """Whether Postgres answers. The threads of a process share one verdict."""

    def __init__(self, statement_seconds: float) -> None:
        self._statement_seconds = statement_seconds
        self._asking = threading.Lock()
        self._answers, self._verdict_ends = True, -math.inf

    def connect(self, parameters: dict[str, Any]) -> _WatchedConnection:
        # Requests that queued behind a frozen one are refused without a wait of their own.
        if not self._answers and time.monotonic() < self._verdict_ends:
            raise ConnectionTimeout("the server does not answer")
        try:
            connection = _WatchedConnection.connect(**parameters)
        except ConnectionTimeout:
            self._judge(answers=False)
            raise
        connection.gives_up = partial(self._gives_up, parameters)
        return connection

    def _gives_up(self, parameters: dict[str, Any], silence: float) -> bool:
        if silence < SILENCE_SECONDS or math.isinf(self._statement_seconds):
            return False
        with self._asking:
            if time.monotonic() >= self._verdict_ends:
                self._judge(answers=_answers(parameters))
        return not self._answers or silence > self._statement_seconds

    def _judge(self, *, answers: bool) -> None:
        self._answers, self._verdict_ends = answers, time.monotonic() + VERDICT_SECONDS


def _answers(parameters: dict[str, Any]) -> bool:
    try:
        with _WatchedConnection.connect(**parameters, autocommit=True) as connection:
            connection.execute("SELECT 1")  # A pooler lets one in even if its server is frozen.
    except psycopg.OperationalError as error:
        return is_out_of_connections(error)
    return True


def postgres_engine(url: str, *, connections: int, statement_seconds: float) -> Engine:
    """Each statement stands alone, until `begin`."""
    engine = create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        connect_args={
            "client_encoding": "utf8",
            "connect_timeout": CONNECT_SECONDS,
            "tcp_user_timeout": 15_000,
            "keepalives_idle": 10,
            "prepare_threshold": None,
        },
        isolation_level="AUTOCOMMIT",
        use_native_hstore=False,
        pool_size=connections,
        max_overflow=connections,
        pool_timeout=POOL_SECONDS,
        hide_parameters=True,
    )
    server = _Server(statement_seconds)

    @event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, ___: object, parameters: dict[str, Any]) -> Any:
        return server.connect(parameters)

    @event.listens_for(engine, "checkout")
    def require_open(connection: psycopg.Connection[Any], *_: object) -> None:
        # All that an idle connection ever receives is its end. Unlike a ping, this is free.
        with selectors.PollSelector() as selector:
            selector.register(connection, selectors.EVENT_READ)
            if selector.select(0):
                raise exc.DisconnectionError

    @event.listens_for(engine, "do_execute")
    def read_binary(cursor: Any, statement: str, parameters: Any, context: Any) -> bool:
        # As text, a chunk crosses the wire in hexadecimal, five times as slowly.
        binary = bool(context and context.execution_options.get("binary"))
        if binary:
            cursor.execute(statement, parameters, binary=True)
        return binary

    return engine


def begin(connection: Connection) -> None:
    connection.exec_driver_sql(_BEGIN)


def run_script(engine: Engine, steps: Sequence[Step], *, durable: bool) -> list[list[Any]]:
    """Postgres runs the statements of one message as one transaction."""
    with closing(engine.raw_connection()) as pooled:
        connection = cast(psycopg.Connection[Any], pooled.driver_connection)
        cursor = psycopg.ClientCursor(connection)
        script = _BEGIN_SCRIPT + ("" if durable else "SET LOCAL synchronous_commit = off;")
        for statement, values in steps:
            compiled = _compiled(statement)
            script += cursor.mogrify(compiled.string, compiled.construct_params(values)) + ";"
        try:
            cursor.execute(script.encode())
        finally:
            if connection.closed:
                pooled.invalidate()
        results = (cursor.set_result(place) for place in range(-len(steps), 0))
        return [one.fetchall() if one.pgresult and one.pgresult.ntuples else [] for one in results]


@cache
def _compiled(statement: ClauseElement) -> Compiled:
    return statement.compile(dialect=dialect(paramstyle="pyformat"))  # type: ignore[no-untyped-call]

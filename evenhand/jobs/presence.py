"""A process says that it lives and what it can run, and one of them is elected for the upkeep."""

import math
import time

from sqlalchemy import (
    BigInteger,
    Boolean,
    Double,
    Text,
    bindparam,
    delete,
    exists,
    insert,
    select,
    update,
)

from evenhand.jobs.queues import has_sdpa
from evenhand.store.database import Database, Now
from evenhand.store.tables.jobs import JOB_IS_ACTIVE, ElectionRow, WorkerRow
from evenhand.version import VERSION

TERM_SECONDS = 6
LONGEST_PAUSE_SECONDS = 5

_ME = bindparam("me", type_=Text)
_LEASE_END = Now() + bindparam("lease", type_=Double)
_LISTED = exists().where(WorkerRow.id == _ME)
_OFFER = select(
    _ME,
    bindparam("offered", type_=BigInteger),
    bindparam("release", type_=Text),
    bindparam("sdpa", type_=Boolean),
    _LEASE_END,
)
_BEAT = (
    update(WorkerRow).filter_by(id=_ME).values(due_at=_LEASE_END),
    insert(WorkerRow).from_select(
        ["id", "slots", "version", "has_sdpa", "due_at"], _OFFER.where(~_LISTED)
    ),
    update(ElectionRow)
    .where(ElectionRow.id == 1, (ElectionRow.worker_id == _ME) | (ElectionRow.due_at < Now()))
    .values(worker_id=_ME, due_at=Now() + TERM_SECONDS)
    .returning(ElectionRow.id),
)
_IS_IDLE = select(_LISTED & ~exists().where(JOB_IS_ACTIVE))
_WITHDRAW = (
    delete(WorkerRow).filter_by(id=_ME),
    update(ElectionRow).filter_by(worker_id=_ME).values(due_at=0),
)


class Presence:
    def __init__(self, database: Database, worker_id: str, *, slots: int, lease: float) -> None:
        self._database, self._lease = database, lease
        self._values = {
            "me": worker_id,
            "offered": slots,
            "release": VERSION,
            "sdpa": has_sdpa(),
            "lease": lease,
        }
        self._beat_at = self._term_ends = -math.inf

    @property
    def is_elected(self) -> bool:
        """SQLite has one server, which needs no election, and so no write while it is idle."""
        return self._database.is_sqlite or time.monotonic() < self._term_ends

    def beat(self) -> bool:
        """Whether a heartbeat was due."""
        now = time.monotonic()
        pause = TERM_SECONDS / 3 if self.is_elected else LONGEST_PAUSE_SECONDS
        if now - self._beat_at < min(pause, self._lease / 4):
            return False
        if not (self._database.is_sqlite and self._is_idle()):
            steps = [(statement, self._values) for statement in _BEAT]
            *_, won = self._database.at_once(steps, durable=False)
            self._term_ends = now + TERM_SECONDS if won else -math.inf
        self._beat_at = now
        return True

    def _is_idle(self) -> bool:
        return bool(self._database.at_once([(_IS_IDLE, self._values)])[0][0][0])

    def withdraw(self) -> None:
        self._database.at_once([(step, {"me": self._values["me"]}) for step in _WITHDRAW])

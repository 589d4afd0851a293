"""A monitor's rows are a log of chunks, to which a batch only adds.

To find the records that a batch replaces, each server keeps an index of the log. It is only a
copy: under the monitor's lock it first reads whatever other servers have added.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.orm import Session

from evenhand.errors import EvenhandError, InvalidInput
from evenhand.limits import GIB
from evenhand.methods.arrays import Codes
from evenhand.monitors.arrivals import Arrival, Vocabulary
from evenhand.monitors.index import RowIndex
from evenhand.monitors.periods import DAY
from evenhand.monitors.records import NOT_GIVEN, Records, filled_in, last_of_each
from evenhand.monitors.spec import MonitorSpec
from evenhand.store.database import Database
from evenhand.store.monitor_log import CHUNK_ROWS, PAGE_ROWS, chunks_of, read_log
from evenhand.store.monitors import OVERDUE_SECONDS, no_monitor, parse_spec
from evenhand.store.tables import MonitorChunkRow, MonitorRow

INDEX_BYTES = 1 * GIB
MAX_INDEXES = 2_000
REMOVED_SHARE = 0.1
# Smaller batches that come while a monitor is being judged are judged together, within a second.
URGENT_ROWS = 100


class _Standing(NamedTuple):
    """The columns of a monitor on which a batch depends."""

    spec: str
    vocabulary: str
    rows: int
    revision: int
    last_chunk: int
    removed_through: int
    rows_removed: int
    waiting_since: float | None


# Built once, since they run for every batch.
_IS_IT = MonitorRow.id == bindparam("monitor")
_STANDING = select(*MonitorRow.__table__.c[_Standing._fields]).where(_IS_IT, ~MonitorRow.dropped)
_LOCK = _STANDING.with_for_update(key_share=True)
_ADD = insert(MonitorChunkRow)
_UPDATE = update(MonitorRow).where(_IS_IT)

_ROUTINE = ("rows", "last_chunk", "arrived_at")
# None of these comes back to an earlier value, and the first step that finds them so locks them.
_MARKS = ("last_chunk", "revision", "removed_through", "waiting_since")
_IS_AS_LEFT = (
    _IS_IT,
    ~MonitorRow.dropped,
    *(each == bindparam(f"old_{each.name}") for each in MonitorRow.__table__.c[_MARKS]),
)
_ADD_IF_AS_LEFT = _ADD.from_select(
    MonitorChunkRow.__table__.c.keys(),
    select(*(bindparam(each.name, type_=each.type) for each in MonitorChunkRow.__table__.c))
    .where(*_IS_AS_LEFT)
    .with_for_update(key_share=True),
)
_UPDATE_IF_AS_LEFT = (
    update(MonitorRow)
    .where(*_IS_AS_LEFT)
    .values({name: bindparam(f"new_{name}") for name in _ROUTINE})
    .returning(MonitorRow.last_chunk)
)

_parse_vocabulary = lru_cache(maxsize=1_024)(Vocabulary.model_validate_json)


class Stored(NamedTuple):
    added: int
    updated: int
    rows: int
    new_groups: list[tuple[str, str]]
    chunk: int
    """The monitor has judged the batch once it has judged this."""
    asks: bool
    """Whether it has asked for a judging."""


class _Batch(NamedTuple):
    stored: Stored
    records: Records
    places: Codes
    """Of the records, which are those that changed, in the index."""
    chunks: list[dict[str, Any]]
    changes: dict[str, Any]
    """To the monitor's columns."""


def expired_through(spec: MonitorSpec, now: float) -> int:
    """The last period that ended more than `keep_days` ago."""
    return max(spec.calendar.number(now - spec.keep_days * DAY) - 1, -1) if spec.keep_days else -1


@dataclass
class _Copy:
    index: RowIndex
    chunk: int = 0
    removed_through: int = -1
    left: _Standing | None = None
    """The monitor as this server's last batch left it."""
    turn: threading.Lock = field(default_factory=threading.Lock)


class RowStore:
    """Takes batches in. It keeps the indexes that were used last, up to INDEX_BYTES."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder
        self._copies: OrderedDict[str, _Copy] = OrderedDict()
        self._lock = threading.Lock()

    def forget(self, monitor_id: str) -> None:
        with self._lock:
            self._copies.pop(monitor_id, None)

    def add(
        self, monitor_id: str, arrival: Arrival, ask: Callable[[Session], object], *, urgent: bool
    ) -> Stored:
        """All of the batch or none. If a judging is needed, `ask` runs last in its transaction."""
        copy = self._copy(monitor_id, arrival.records.dtype)
        with copy.turn:
            monitor, copy.left, batch = copy.left, None, None
            if monitor and not urgent and len(arrival.records) < URGENT_ROWS:
                batch = self._add_routinely(monitor_id, monitor, copy.index, arrival)
            if not (monitor and batch):
                if not copy.chunk:  # The whole log may take long to read, so not under the lock.
                    with self._database.read() as session:
                        self._catch_up(session, monitor_id, copy, locked=False)
                with self._database.write() as session:
                    monitor = self._catch_up(session, monitor_id, copy, locked=True)
                    batch = _prepare(monitor_id, monitor, copy.index, arrival, urgent=urgent)
                    _write(session, monitor_id, batch)
                    if batch.stored.asks:
                        ask(session)
            stored = batch.stored
            # Should this fail half way, the index is made anew.
            copy.chunk = 0
            copy.index.put(batch.records, batch.places)
            copy.chunk = stored.chunk
            changed = {name: new for name, new in batch.changes.items() if name in monitor._fields}
            copy.left = monitor._replace(**changed)
            has_removed = copy.index.size * (1 - REMOVED_SHARE) > stored.rows - monitor.rows_removed
            if has_removed and copy.removed_through < monitor.removed_through:
                copy.removed_through = monitor.removed_through
                kept = copy.index.records["latest"] > monitor.removed_through
                copy.index = self._index_of(copy.index.records.compress(kept))
        return stored

    def _add_routinely(
        self, monitor_id: str, monitor: _Standing, index: RowIndex, arrival: Arrival
    ) -> _Batch | None:
        """In one trip to the database, if the monitor is still as it was left, and the batch only
        adds to a log that is waiting to be judged. A stream of single rows is mostly so."""
        batch = None
        with suppress(EvenhandError):  # Only the monitor as it is now can refuse a batch.
            batch = _prepare(monitor_id, monitor, index, arrival, urgent=False)
        if batch is None or batch.changes.keys() != {*_ROUTINE}:
            return None
        old = {"monitor": monitor_id} | {f"old_{name}": getattr(monitor, name) for name in _MARKS}
        new = {f"new_{name}": value for name, value in batch.changes.items()}
        adding = [(_ADD_IF_AS_LEFT, old | chunk) for chunk in batch.chunks]
        *_, updated = self._database.at_once([*adding, (_UPDATE_IF_AS_LEFT, old | new)])
        return batch if updated else None

    def _catch_up(
        self, session: Session, monitor_id: str, copy: _Copy, *, locked: bool
    ) -> _Standing:
        found = session.connection().execute(
            _LOCK if locked else _STANDING, {"monitor": monitor_id}
        )
        if (row := found.first()) is None:
            raise no_monitor(monitor_id)
        monitor = _Standing(*row)
        if not 0 < copy.chunk <= monitor.last_chunk:
            copy.chunk, copy.index = 0, self._index_of(copy.index.records[:0])
            copy.index.reserve(monitor.rows - monitor.rows_removed)
        for number, page in read_log(session, monitor_id, copy.chunk, monitor.last_chunk):
            records = last_of_each(np.frombuffer(page, copy.index.records.dtype))
            copy.index.put(records, copy.index.find(records["key"]))
            copy.chunk = number
        return monitor

    def _index_of(self, records: Records) -> RowIndex:
        index = RowIndex(records.dtype, self._folder)
        index.put(records, np.zeros(len(records), np.intp))
        return index

    def _copy(self, monitor_id: str, dtype: np.dtype[np.void]) -> _Copy:
        with self._lock:
            if monitor_id in self._copies:
                self._copies.move_to_end(monitor_id)
                return self._copies[monitor_id]
            memory = sum(each.index.memory for each in self._copies.values())
            while memory > INDEX_BYTES or len(self._copies) >= MAX_INDEXES:
                memory -= self._copies.popitem(last=False)[1].index.memory
            return self._copies.setdefault(monitor_id, _Copy(RowIndex(dtype, self._folder)))


def _prepare(
    monitor_id: str, monitor: _Standing, index: RowIndex, arrival: Arrival, *, urgent: bool
) -> _Batch:
    spec, known, now = parse_spec(monitor.spec), _parse_vocabulary(monitor.vocabulary), time.time()
    vocabulary, records = known.joined(spec, arrival)
    places = index.find(records["key"])
    is_known = index.at(places)["latest"] > max(monitor.removed_through, 0)
    old = index.at(places * is_known)
    records = filled_in(records, old)
    _require_times(spec, arrival, records, is_known, monitor.removed_through)
    as_bytes = np.dtype((np.void, records.itemsize))
    is_changed = records.view(as_bytes) != old.view(as_bytes)
    records, places = records.compress(is_changed), places[is_changed]
    old = old.compress(is_changed & is_known)

    chunks = chunks_of(monitor_id, old, monitor.last_chunk + 1, is_replaced=True)
    chunks += chunks_of(monitor_id, records, monitor.last_chunk + len(chunks) + 1)
    pairs = zip(spec.sensitive, vocabulary.groups, known.groups, strict=False)
    is_first = monitor.waiting_since is None
    stored = Stored(
        added=len(records) - len(old),
        updated=len(old),
        rows=monitor.rows + len(records) - len(old),
        new_groups=[
            (a.column, name) for a, after, before in pairs for name in after[len(before) :]
        ],
        chunk=monitor.last_chunk + len(chunks),
        asks=len(records) >= (1 if is_first or urgent else URGENT_ROWS),
    )
    changes: dict[str, Any] = {}
    if chunks:
        changes = {"rows": stored.rows, "last_chunk": stored.chunk, "arrived_at": now}
        if vocabulary != known:
            changes["vocabulary"] = vocabulary.model_dump_json()
            # The stored figures name groups, perhaps in a spelling that has now given way.
            spelled = zip(vocabulary.groups, known.groups, strict=False)
            changes["revision"] = monitor.revision + any(a[: len(b)] != b for a, b in spelled)
        if records["latest"].min() <= expired_through(spec, now):
            changes["expired_arrived_at"] = now
        if is_first:
            changes |= {"waiting_since": now, "due_at": now + OVERDUE_SECONDS}
    return _Batch(stored, records, places, chunks, changes)


def _write(session: Session, monitor_id: str, batch: _Batch) -> None:
    for at in range(0, len(batch.chunks), PAGE_ROWS // CHUNK_ROWS):
        session.connection().execute(_ADD, batch.chunks[at : at + PAGE_ROWS // CHUNK_ROWS])
    if batch.changes:
        session.connection().execute(_UPDATE, {"monitor": monitor_id, **batch.changes})


def _require_times(
    spec: MonitorSpec, arrival: Arrival, records: Records, is_known: Any, removed_through: int
) -> None:
    faulty = np.flatnonzero(~is_known & (records["period"] <= max(removed_through, NOT_GIVEN)))
    if not len(faulty):
        return
    row = f"Row {arrival.notation.row_number(faulty[0]):,}"
    more = f" In all, {len(faulty):,} rows are at fault." * (len(faulty) > 1)
    removed = ""
    if removed_through >= 0:
        removed = f"`keep_days` has removed the rows up to {spec.calendar.name(removed_through)}"
    if records["period"][faulty[0]] != NOT_GIVEN:
        raise InvalidInput(f"{row} is too old: {removed}, so it might be counted twice.{more}")
    raise InvalidInput(
        f"{row} has no time in {spec.time_column!r}, and the monitor has no earlier row with its "
        f"id{f' ({removed})' if removed else ''}.{more}"
    )

"""A monitor's rows are a log of chunks, to which a batch only adds.

To find the records that a batch replaces, each server keeps an index of the log. It is only a
copy: under the monitor's lock it first reads whatever other servers have added.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Row, bindparam, insert, select, update
from sqlalchemy.orm import Session

from evenhand.errors import InvalidInput
from evenhand.limits import GIB
from evenhand.monitors.arrivals import Arrival, Vocabulary
from evenhand.monitors.index import RowIndex
from evenhand.monitors.periods import DAY
from evenhand.monitors.records import NOT_GIVEN, Records, filled_in, last_of_each
from evenhand.monitors.spec import MonitorSpec
from evenhand.store.database import Database
from evenhand.store.monitors import OVERDUE_SECONDS, no_monitor, parse_spec
from evenhand.store.tables import MonitorChunkRow, MonitorRow

CHUNK_ROWS = 65_536
PAGE_ROWS = 8 * CHUNK_ROWS
CHUNKS_LISTED = 5_000
INDEX_BYTES = 1 * GIB
MAX_INDEXES = 2_000
REMOVED_SHARE = 0.1

# Built once, since they run for every batch.
_IS_IT = MonitorRow.id == bindparam("monitor")
_STANDING = select(
    *(MonitorRow.__table__.c[name] for name in ("spec", "vocabulary", "rows", "revision")),
    *(MonitorRow.__table__.c[name] for name in ("last_chunk", "removed_through", "waiting_since")),
    MonitorRow.rows_removed,
).where(_IS_IT, ~MonitorRow.dropped)
_LOCK = _STANDING.with_for_update(key_share=True)
_ADD = insert(MonitorChunkRow)
_UPDATE = update(MonitorRow).where(_IS_IT)

_parse_vocabulary = lru_cache(maxsize=1_024)(Vocabulary.model_validate_json)


_Standing = Row[*tuple[Any, ...]]


class Stored(NamedTuple):
    added: int
    updated: int
    rows: int
    new_groups: list[tuple[str, str]]
    chunk: int
    """The monitor has judged the batch once it has judged this."""
    is_first: bool
    """Whether no judging had been asked for."""


def chunks_of(
    monitor_id: str, records: Records, first: int, *, is_replaced: bool = False
) -> list[dict[str, Any]]:
    pieces = (records[at : at + CHUNK_ROWS] for at in range(0, len(records), CHUNK_ROWS))
    return [
        {
            "monitor_id": monitor_id,
            "number": number,
            "is_replaced": is_replaced,
            "rows": len(piece),
            "oldest": int(piece["latest"].min()),
            "content": piece.tobytes(),
        }
        for number, piece in enumerate(pieces, first)
    ]


def read_log(
    session: Session, monitor_id: str, after: int, through: int, *, is_replaced: bool = False
) -> Iterator[tuple[int, bytes]]:
    """The records in pages, oldest first, each with the number of its last chunk.

    Small chunks may be merged meanwhile. The merged one has the number of the last of them, so a
    reader may meet records again, but misses none.
    """
    number = MonitorChunkRow.number
    while after < through:
        own = select(number).filter_by(monitor_id=monitor_id, is_replaced=is_replaced)
        own = own.where(number > after, number <= through).order_by(number)
        sizes = session.execute(own.add_columns(MonitorChunkRow.rows).limit(CHUNKS_LISTED)).all()
        fitting = int(np.searchsorted(np.cumsum([rows for _, rows in sizes]), PAGE_ROWS)) + 1
        page = own.add_columns(MonitorChunkRow.content).limit(min(fitting, len(sizes)))
        if not (found := session.execute(page, execution_options={"binary": True}).all()):
            return
        after = found[-1][0]
        yield after, b"".join(content for _, content in found)


def expired_through(spec: MonitorSpec, now: float) -> int:
    """The last period that ended more than `keep_days` ago."""
    return max(spec.calendar.number(now - spec.keep_days * DAY) - 1, -1) if spec.keep_days else -1


@dataclass
class _Copy:
    index: RowIndex
    chunk: int = 0
    removed_through: int = -1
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
        self, monitor_id: str, arrival: Arrival, then: Callable[[Session, Stored], None]
    ) -> Stored:
        """All of the batch or none. `then` runs last in its transaction."""
        copy = self._copy(monitor_id, arrival.records.dtype)
        with copy.turn:
            if not copy.chunk:  # The whole log may take long to read, so not under the lock.
                with self._database.read() as session:
                    self._catch_up(session, monitor_id, copy, locked=False)
            with self._database.write() as session:
                monitor = self._catch_up(session, monitor_id, copy, locked=True)
                stored, records, places = _store(session, monitor_id, monitor, copy.index, arrival)
                then(session, stored)
            # Should this fail half way, the index is made anew.
            copy.chunk = 0
            copy.index.put(records, places)
            copy.chunk = stored.chunk
            has_removed = copy.index.size * (1 - REMOVED_SHARE) > stored.rows - monitor.rows_removed
            if has_removed and copy.removed_through < monitor.removed_through:
                copy.removed_through = monitor.removed_through
                kept = copy.index.records["latest"] > monitor.removed_through
                copy.index = self._index_of(copy.index.records.compress(kept))
        return stored

    def _catch_up(
        self, session: Session, monitor_id: str, copy: _Copy, *, locked: bool
    ) -> _Standing:
        found = session.connection().execute(
            _LOCK if locked else _STANDING, {"monitor": monitor_id}
        )
        if (monitor := found.first()) is None:
            raise no_monitor(monitor_id)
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


def _store(
    session: Session, monitor_id: str, monitor: _Standing, index: RowIndex, arrival: Arrival
) -> tuple[Stored, Records, Any]:
    """Also the records that changed, with their places in the index."""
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
    stored = Stored(
        added=len(records) - len(old),
        updated=len(old),
        rows=monitor.rows + len(records) - len(old),
        new_groups=[
            (a.column, name) for a, after, before in pairs for name in after[len(before) :]
        ],
        chunk=monitor.last_chunk + len(chunks),
        is_first=monitor.waiting_since is None,
    )
    if chunks:
        changes: dict[str, object] = {
            "rows": stored.rows,
            "last_chunk": stored.chunk,
            "arrived_at": now,
        }
        if vocabulary != known:
            changes["vocabulary"] = vocabulary.model_dump_json()
            # The stored figures name groups, perhaps in a spelling that has now given way.
            spelled = zip(vocabulary.groups, known.groups, strict=False)
            changes["revision"] = monitor.revision + any(a[: len(b)] != b for a, b in spelled)
        if records["latest"].min() <= expired_through(spec, now):
            changes["expired_arrived_at"] = now
        if stored.is_first:
            changes |= {"waiting_since": now, "due_at": now + OVERDUE_SECONDS}
        for at in range(0, len(chunks), PAGE_ROWS // CHUNK_ROWS):
            session.connection().execute(_ADD, chunks[at : at + PAGE_ROWS // CHUNK_ROWS])
        session.connection().execute(_UPDATE, {"monitor": monitor_id, **changes})
    return stored, records, places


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

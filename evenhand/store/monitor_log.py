"""A monitor's log of chunks. Only its one judging job tidies the part that has been counted."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from evenhand.monitors.records import Records, last_of_each
from evenhand.store.tables import MonitorChunkRow as Chunk
from evenhand.store.tables import MonitorRow

CHUNK_ROWS = 65_536
PAGE_ROWS = 8 * CHUNK_ROWS
CHUNKS_LISTED = 5_000
SMALL_ROWS = 2_048
MERGED_AT = 16
EXPIRED_AT_ONCE = 32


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
    number = Chunk.number
    while after < through:
        own = select(number).filter_by(monitor_id=monitor_id, is_replaced=is_replaced)
        own = own.where(number > after, number <= through).order_by(number)
        sizes = session.execute(own.add_columns(Chunk.rows).limit(CHUNKS_LISTED)).all()
        fitting = int(np.searchsorted(np.cumsum([rows for _, rows in sizes]), PAGE_ROWS)) + 1
        page = own.add_columns(Chunk.content).limit(min(fitting, len(sizes)))
        if not (found := session.execute(page, execution_options={"binary": True}).all()):
            return
        after = found[-1][0]
        yield after, b"".join(content for _, content in found)


@dataclass
class Tidying:
    """Worked out beforehand, so that the transaction only writes."""

    monitor: MonitorRow
    dtype: np.dtype[np.void]
    removed_through: int = -1
    """The latest period of which it removes a row."""
    _rewritten: list[tuple[int, int, list[dict[str, Any]]]] = field(default_factory=list)

    def merge_small(self, session: Session) -> None:
        """Rows that came one at a time would be slow to read back."""
        own = select(Chunk.number, Chunk.rows).filter_by(
            monitor_id=self.monitor.id, is_replaced=False
        )
        own = own.where(Chunk.number <= self.monitor.last_chunk).order_by(Chunk.number.desc())
        unjudged = self.monitor.last_chunk - self.monitor.judged_chunk
        small, total = [], 0
        for number, rows in session.execute(own.limit(unjudged + MERGED_AT)):
            if rows >= SMALL_ROWS or (total := total + rows) > CHUNK_ROWS:
                break
            small.append(number)
        if len(small) >= MERGED_AT:
            self._rewrite(
                small[-1], small[0], last_of_each(self._read(session, small[-1], small[0]))
            )

    def remove_expired(self, session: Session, through: int) -> bool:
        """Whether any chunk has such rows."""
        own = select(Chunk.number).filter_by(monitor_id=self.monitor.id, is_replaced=False)
        own = own.where(Chunk.oldest <= through, Chunk.number <= self.monitor.last_chunk)
        numbers = session.scalars(own.limit(EXPIRED_AT_ONCE)).all()
        for number in numbers:
            records = self._read(session, number, number)
            is_expired = records["latest"] <= through
            self.removed_through = max(
                self.removed_through, int(records["latest"][is_expired].max())
            )
            self._rewrite(number, number, records.compress(~is_expired))
        return bool(numbers)

    def write(self, session: Session) -> None:
        own = delete(Chunk).filter_by(monitor_id=self.monitor.id)
        counted = Chunk.number.between(self.monitor.judged_chunk + 1, self.monitor.last_chunk)
        session.execute(own.where(counted, Chunk.is_replaced))
        for first, last, chunks in self._rewritten:
            session.execute(own.where(Chunk.number.between(first, last)))
            if chunks:
                session.execute(insert(Chunk), chunks)

    def _read(self, session: Session, first: int, last: int) -> Records:
        pages = read_log(session, self.monitor.id, first - 1, last)
        return np.frombuffer(b"".join(page for _, page in pages), self.dtype)

    def _rewrite(self, first: int, last: int, records: Records) -> None:
        self._rewritten.append((first, last, chunks_of(self.monitor.id, records, last)))


def oldest_kept(session: Session, monitor_id: str) -> int | None:
    return session.scalar(select(func.min(Chunk.oldest)).filter_by(monitor_id=monitor_id))

"""A job waits in the queue of what it needs, and a worker listens to those that it can serve."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple, Protocol

from sqlalchemy import exists, insert, literal, select
from sqlalchemy.orm import Session

from evenhand.ids import new_id
from evenhand.store.tables.jobs import LaneRow
from evenhand.version import VERSION

UnitId = tuple[str, int]


class Queue(NamedTuple):
    version: str
    needs_sdpa: bool

    @property
    def name(self) -> str:
        return f"evenhand-{self.version}" + "-sdpa" * self.needs_sdpa


USUAL = Queue(VERSION, needs_sdpa=False)


class Broker(Protocol):
    def publish(self, units: Sequence[UnitId], queue: Queue = USUAL) -> None:
        """Returns at once. A message may be lost, and the timer then sends it again."""

    def is_empty(self, queue: Queue = USUAL) -> bool:
        """Raises Unavailable, soon, if the broker cannot be reached."""


@cache
def has_sdpa() -> bool:
    return find_spec("sdpap") is not None


def own_queues() -> list[Queue]:
    return [USUAL, Queue(VERSION, needs_sdpa=True)] if has_sdpa() else [USUAL]


def open_lane(session: Session, workspace: str, queue: Queue) -> None:
    """Give the workspace its turns. If an idle lane is closed just now, the timer reopens it."""
    lane = {"workspace": workspace, **queue._asdict()}
    row = {"id": new_id("lane"), "served_at": 0.0, **lane}
    missing = ~exists(select(LaneRow.id).filter_by(**lane))
    values = select(*map(literal, row.values())).where(missing)
    session.execute(insert(LaneRow).from_select(list(row), values))

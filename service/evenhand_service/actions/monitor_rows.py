"""Take a batch of rows into a monitor. A live model may send one for every decision."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from evenhand.errors import Unavailable, listing
from evenhand.files.options import ReadOptions
from evenhand.jobs import hidden
from evenhand.jobs.dispatch import dispatch
from evenhand.monitors.arrivals import Arrival, Inputs, read_arrival, read_inputs
from evenhand.monitors.baseline import Baseline
from evenhand.monitors.resources import Receipt
from evenhand.monitors.spec import MonitorSpec
from evenhand.store import keys, monitors
from evenhand.store.keys import Caller
from evenhand.store.monitor_rows import RowStore
from evenhand_service.service import Service

T = TypeVar("T")
Body = bytes | Path
"""A plain batch, or any other in a file."""

# Batches that wait for their monitor's turn must leave the other routes their threads.
_THREADS = {bytes: CapacityLimiter(8), Path: CapacityLimiter(8)}


@cache
def row_store(service: Service) -> RowStore:
    return RowStore(service.database, service.settings.data_dir)


@dataclass(frozen=True)
class Feed:
    service: Service
    caller: Caller
    id: str
    spec: MonitorSpec
    baseline: Baseline | None

    async def add(
        self,
        body: Body,
        content_type: str | None,
        options: ReadOptions,
        *,
        urgent: bool = False,
        inputs: Inputs | None = None,
    ) -> tuple[Receipt, int]:
        """Also the chunk of the log that completes the batch."""
        read = partial(read_arrival, self.spec, self.baseline, body, content_type)
        read = partial(read, options.for_reader(), time.time(), inputs)
        return await _in_thread(body, lambda: self._store(self._read(body, read), urgent))

    async def inputs(
        self, body: Body, content_type: str | None, options: ReadOptions
    ) -> Inputs | None:
        """Before a transform: a plan's drift is of what it is given, and not of what it makes."""
        if not (self.spec.plan and self.baseline):
            return None
        read = partial(read_inputs, self.baseline, body, content_type, options.for_reader())
        return await _in_thread(body, partial(self._read, body, read))

    async def add_transformed(
        self, body: Body, media_type: str, options: ReadOptions, inputs: Inputs | None
    ) -> None:
        """An answer has the batch's way of writing values, but not its encoding or layout."""
        kept = options.model_dump(include={"missing", "separator", "decimal", "date_order"})
        await self.add(body, media_type, ReadOptions(**kept, keep_totals=True), inputs=inputs)

    def _read(self, body: Body, read: Callable[[], T]) -> T:
        if isinstance(body, bytes):
            return read()
        return self.service.readers.run(read, size=body.stat().st_size)

    def _store(self, arrival: Arrival, urgent: bool) -> tuple[Receipt, int]:
        workspace = self.caller.workspace
        ask = partial(hidden.request, workspace=workspace, kind=monitors.JUDGE, subject=self.id)
        stored = row_store(self.service).add(self.id, arrival, ask, urgent=urgent)
        if stored.asks:
            with suppress(Unavailable):  # The batch is stored, and the timer will send the job.
                dispatch(self.service.database, self.service.broker)
        notes = [
            f"{name[:80]!r} is a new group in {column!r}." for column, name in stored.new_groups
        ]
        late = self.spec.outcome.column if self.spec.has_errors and self.spec.outcome else None
        if stored.added and (absent := [name for name in arrival.absent if name != late]):
            notes.append(f"The new rows have no {listing(absent)}. Send that later, by id.")
        receipt = Receipt(
            monitor=self.id,
            received=len(arrival.records),
            added=stored.added,
            updated=stored.updated,
            rows=stored.rows,
            notes=notes,
        )
        return receipt, stored.chunk


async def _in_thread(body: Body, work: Callable[[], T]) -> T:
    return await to_thread.run_sync(
        work, limiter=_THREADS[bytes if isinstance(body, bytes) else Path]
    )


def open_feed(service: Service, caller: Caller | str, reference: str) -> Feed:
    """Given a key's secret, it checks that too, so that a request takes one thread less."""
    database = service.database
    if isinstance(caller, str) and (found := monitors.resolve_for_key(database, caller, reference)):
        caller, monitor_id, spec = found
    else:
        with database.read() as session:
            caller = keys.authenticate(session, caller) if isinstance(caller, str) else caller
            caller.require_write()
            monitor_id, spec = monitors.resolve_monitor(session, caller.workspace, reference)
    baseline = monitors.load_baseline(database, monitor_id) if spec.baseline or spec.plan else None
    return Feed(service, caller, monitor_id, spec, baseline)

"""Make, read, change and delete monitors."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from evenhand.errors import InvalidInput
from evenhand.ids import new_id
from evenhand.jobs import hidden
from evenhand.jobs.dispatch import dispatch
from evenhand.jobs.monitor_upkeep import request_judging
from evenhand.monitors.alerts import silences
from evenhand.monitors.arrivals import Vocabulary
from evenhand.monitors.baseline import Baseline
from evenhand.monitors.resources import Alert, Monitor, MonitorSummary, Series
from evenhand.monitors.spec import MonitorChanges, MonitorSpec
from evenhand.resources import Page
from evenhand.store import monitors, plans
from evenhand.store.datasets import open_table
from evenhand.store.keys import Caller
from evenhand.store.tables import MonitorRow
from evenhand_service.actions.jobs import looks
from evenhand_service.actions.monitor_rows import row_store
from evenhand_service.service import Service, record


def create_monitor(service: Service, caller: Caller, given: Any) -> Monitor:
    caller.require_write()
    spec = MonitorSpec.from_input(given)
    baseline = _settle_baseline(service, caller.workspace, spec)
    current = spec.calendar.number(now := time.time())
    _, goes_stale = silences(spec, [], created=current, current=current)
    row = MonitorRow(
        id=new_id("monitor"),
        workspace=caller.workspace,
        created_at=now,
        name=spec.name,
        spec=spec.model_dump_json(),
        baseline=baseline.model_dump_json() if baseline else None,
        due_at=spec.calendar.start(goes_stale or current).timestamp(),
    )
    with service.database.write() as session:
        monitors.require_free(session, caller.workspace, spec.name)
        session.add(row)
    record(caller, "monitor created", monitor=row.id)
    return get_monitor(service, caller, row.id)


def _settle_baseline(service: Service, workspace: str, spec: MonitorSpec) -> Baseline | None:
    """The spec then names the very plan, or the very columns, that drift is judged by."""
    if spec.plan:
        with service.database.read() as session:
            spec.plan = plans.resolve_plan(session, workspace, spec.plan)
        return Baseline.of_plan(plans.load_plan(service.storage, workspace, spec.plan))
    if not spec.baseline:
        return None
    with service.disk.scratch() as folder:
        table = open_table(service.storage, workspace, spec.baseline, folder)
        assert isinstance(table.source, Path)
        work = partial(Baseline.of_dataset, spec, table.source, table.profile)
        baseline = service.readers.run(work, size=table.source.stat().st_size)
    spec.features = [feature.column for feature in baseline.features]
    return baseline


def get_monitor(service: Service, caller: Caller, reference: str) -> Monitor:
    with service.database.read() as session:
        row = monitors.find_monitor(session, caller.workspace, reference)
        return monitors.show_monitors(session, [row])[0]


async def await_judging(
    service: Service, caller: Caller, reference: str, *, seconds: float, chunk: int | None = None
) -> bool:
    """Whether, in time, all that the monitor had at the start was judged, or all up to `chunk`."""
    wanted: list[int] = []

    def look() -> bool | None:
        with service.database.read() as session:
            row = monitors.find_monitor(session, caller.workspace, reference)
            wanted[:] = wanted or [row.last_chunk if chunk is None else chunk, row.revision]
            if row.judged_chunk >= wanted[0] and row.judged_revision >= wanted[1]:
                return True
            job = hidden.find(session, monitors.JUDGE, row.id)
            return False if job and job.status == "failed" else None

    async for is_judged in looks(service, look, seconds=seconds):
        if is_judged is not None:
            return is_judged
    return False


def list_monitors(service: Service, caller: Caller, **query: Any) -> Page[MonitorSummary]:
    with service.database.read() as session:
        return monitors.list_monitors(session, caller.workspace, **query)


def all_monitors(service: Service, caller: Caller) -> list[Monitor]:
    """With only their open alerts."""
    with service.database.read() as session:
        return monitors.all_monitors(session, caller.workspace)


def get_series(
    service: Service, caller: Caller, reference: str, *, last: int | None = None
) -> Series:
    with service.database.read() as session:
        row = monitors.find_monitor(session, caller.workspace, reference)
        return monitors.get_series(session, row, last=last)


def list_alerts(service: Service, caller: Caller, reference: str) -> Page[Alert]:
    with service.database.read() as session:
        return monitors.list_alerts(
            session, monitors.find_monitor(session, caller.workspace, reference)
        )


def change_monitor(service: Service, caller: Caller, reference: str, given: Any) -> Monitor:
    caller.require_write()
    if isinstance(given, dict) and (
        fixed := [
            n for n in given if n in MonitorSpec.model_fields.keys() - MonitorChanges.model_fields
        ]
    ):
        raise InvalidInput(
            f"`{fixed[0]}` cannot change, since the counts so far rest on it. Make a new monitor."
        )
    changes = MonitorChanges.from_input(given)
    with service.database.write() as session:
        if changes.name:
            own, _ = monitors.resolve_monitor(session, caller.workspace, reference)
            monitors.require_free(session, caller.workspace, changes.name, own=own)
        row = monitors.find_monitor(session, caller.workspace, reference, to_change=True)
        before = monitors.parse_spec(row.spec)
        spec = MonitorSpec.from_input(before.model_dump() | given)
        Vocabulary.model_validate_json(row.vocabulary).require_same_meaning(before, spec)
        row.name, row.spec, row.revision = spec.name, spec.model_dump_json(), row.revision + 1
        request_judging(session, row)
    record(caller, "monitor changed", monitor=row.id)
    dispatch(service.database, service.broker)
    return get_monitor(service, caller, row.id)


def delete_monitor(service: Service, caller: Caller, reference: str) -> None:
    caller.require_write()
    with service.database.write() as session:
        row = monitors.find_monitor(session, caller.workspace, reference, to_change=True)
        # Should this process end first, the upkeep removes the rest.
        row.dropped, row.name, row.due_at = True, row.id, time.time() + monitors.OVERDUE_SECONDS
        session.flush()
        hidden.forget(session, row.id)
    record(caller, "monitor deleted", monitor=row.id)
    row_store(service).forget(row.id)
    monitors.discard(service.database, row.id)

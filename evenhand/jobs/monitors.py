"""The hidden job that counts a monitor's new rows and judges it."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from evenhand.jobs.hidden import Store
from evenhand.monitors.alerts import Episode, silences
from evenhand.monitors.arrivals import Vocabulary
from evenhand.monitors.counts import Counts
from evenhand.monitors.judging import Judging, State
from evenhand.monitors.periods import DAY
from evenhand.monitors.records import record_type
from evenhand.monitors.rule import LONGEST
from evenhand.store.monitor_alerts import update_alerts
from evenhand.store.monitor_log import Tidying, oldest_kept, read_log
from evenhand.store.monitor_rows import expired_through
from evenhand.store.monitors import load_baseline, parse_spec
from evenhand.store.storage import Storage
from evenhand.store.tables import AlertRow, MonitorRow
from evenhand.store.tables import MonitorPeriodRow as Period

GRACE_SECONDS = 30
"""History that is older than `keep_days` stays for so long, since more of it may follow."""
PERIODS_WRITTEN_AT_ONCE = 2_000


@dataclass(frozen=True)
class _Judged:
    began: float
    start: int
    """The first period that was judged again."""
    periods: list[dict[str, Any]]
    episodes: list[Episode]
    findings: str
    wake: list[float]
    """Times at which something changes, even if no rows come."""


def judge(storage: Storage, monitor_id: str) -> Store:
    began, baseline = time.time(), load_baseline(storage.database, monitor_id)
    with storage.database.read() as session:
        monitor = session.get_one(MonitorRow, monitor_id)
        spec = parse_spec(monitor.spec)
        calendar, dtype = spec.calendar, record_type(spec, baseline)
        current, change = calendar.number(began), Counts.of_bytes(spec, [])
        for is_replaced in (False, True):
            span = monitor.judged_chunk, monitor.last_chunk
            for _number, page in read_log(session, monitor_id, *span, is_replaced=is_replaced):
                counts = Counts.of(spec, baseline, np.frombuffer(page, dtype))
                change += -counts if is_replaced else counts

        own = select(Period.number, Period.decided, Period.ended).filter_by(monitor_id=monitor_id)
        known = session.execute(own.order_by(Period.number)).all()
        # The latest is always judged again, since the findings are of it.
        again = [each.number for each in known if not each.ended or each is known[-1]]
        start = min([*change.periods[:1].tolist(), *again], default=0)
        start *= monitor.revision == monitor.judged_revision
        stored = own.with_only_columns(Period.cells, Period.bins).order_by(Period.number)
        history = session.execute(stored.where(Period.number > start - LONGEST)).all()
        states = own.with_only_columns(Period.state).order_by(Period.number.desc())
        before = session.scalar(states.where(Period.number < start).limit(1))
        held = select(AlertRow.subject).filter_by(monitor_id=monitor_id, withdrawn=False)
        judging = Judging(
            spec,
            baseline,
            Vocabulary.model_validate_json(monitor.vocabulary),
            State.model_validate_json(before or "{}"),
            current,
            held=session.scalars(held.where(AlertRow.opened >= current)).all(),
        )
        tidying = Tidying(monitor, dtype)
        is_settled = began >= monitor.expired_arrived_at + GRACE_SECONDS
        through = max(expired_through(spec, began) if is_settled else -1, monitor.removed_through)
        if not tidying.remove_expired(session, through):
            tidying.merge_small(session)

    counts = Counts.of_bytes(spec, history) + change
    periods: list[dict[str, Any]] = []
    for number, figures in judging.periods(counts, start):
        cells, bins = counts.between(number, number).to_bytes()
        first = [each for each in figures.groups if each.columns == figures.groups[0].columns]
        periods.append(
            {
                "monitor_id": monitor_id,
                "number": number,
                "rows": figures.rows,
                "decided": sum(each.decided for each in first),
                "ended": figures.ended,
                "state": judging.state.model_dump_json(),
                "figures": figures.model_dump_json(),
                "cells": cells,
                "bins": bins,
            }
        )
    fed = [each.number for each in known if each.decided and each.number < start]
    fed += [each["number"] for each in periods if each["decided"]]
    stale, goes_stale = silences(
        spec, fed, created=calendar.number(monitor.created_at), current=current
    )
    wake = [*(each["number"] + 1 for each in periods if not each["ended"]), goes_stale]
    judged = _Judged(
        began,
        start,
        periods,
        [*judging.episodes, *stale],
        judging.findings.model_dump_json(),
        [calendar.start(number).timestamp() for number in wake if number],
    )
    return partial(_store, monitor, judged, tidying)


def _store(read: MonitorRow, judged: _Judged, tidying: Tidying, session: Session) -> None:
    monitor = session.get(MonitorRow, read.id, with_for_update={"key_share": True})
    if monitor is None or monitor.dropped:
        return
    spec, now = parse_spec(read.spec), time.time()
    # What was judged by checks that have changed since must not reach a receiver.
    if (monitor.judged_chunk, monitor.spec) != (read.judged_chunk, read.spec):
        monitor.due_at = now
        return
    own = {"monitor_id": read.id}
    session.execute(delete(Period).filter_by(**own).where(Period.number >= judged.start))
    for at in range(0, len(judged.periods), PERIODS_WRITTEN_AT_ONCE):
        session.execute(insert(Period), judged.periods[at : at + PERIODS_WRITTEN_AT_ONCE])
    tidying.write(session)
    monitor.removed_through = max(monitor.removed_through, tidying.removed_through)
    if monitor.removed_through >= 0:
        rows = select(func.sum(Period.rows)).filter_by(**own)
        removed = session.scalar(rows.where(Period.number <= monitor.removed_through))
        monitor.rows_removed = int(removed or 0)
    monitor.judged_chunk, monitor.judged_revision = read.last_chunk, read.revision
    monitor.judged_at, monitor.findings = now, judged.findings

    announcing = update_alerts(session, monitor, spec, judged.episodes, start=judged.start, now=now)
    wake = [*judged.wake, announcing, None if monitor.is_judged else now]
    if (oldest := oldest_kept(session, read.id)) is not None and oldest <= monitor.removed_through:
        wake.append(now)
    elif oldest is not None and spec.keep_days:
        expires = spec.calendar.start(oldest + 1).timestamp() + spec.keep_days * DAY
        wake.append(max(expires, monitor.expired_arrived_at + GRACE_SECONDS, now))
    monitor.due_at = min(filter(None, wake), default=None)
    monitor.waiting_since = None if monitor.is_judged else judged.began

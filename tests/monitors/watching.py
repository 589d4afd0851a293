"""Made-up decisions, and a monitor that is fed and judged step by step in this process."""

import asyncio
import json
import time
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
from sqlalchemy import select

from evenhand.files.options import ReadOptions
from evenhand.jobs.monitors import judge
from evenhand.store.tables import DeliveryRow, MonitorRow
from evenhand_service.actions import monitors as actions
from evenhand_service.actions.monitor_rows import open_feed

TODAY = date(2025, 12, 10)  # of the `clock` fixture
IMPACT = {"metric": "disparate_impact", "min": 0.8}
OPPORTUNITY = {"metric": "equal_opportunity", "max": 0.1}
SPEC = {
    "name": "screening",
    "sensitive": ["sex"],
    "id_column": "id",
    "time_column": "decided",
    "prediction": {"column": "shortlisted", "favorable": "yes"},
    "outcome": {"column": "hired", "favorable": "yes"},
    "checks": [IMPACT],
}


def decisions(ratios, *, per_day=400, last: date | None = None, seed=0):
    """A day for each of women's `ratios` to men's rate of 50%, by default up to yesterday."""
    random, rows = np.random.default_rng(seed), len(ratios) * per_day
    last = last or datetime.fromtimestamp(time.time(), UTC).date() - timedelta(1)
    day = np.repeat(np.arange(len(ratios)), per_day)
    is_female = random.random(rows) < 0.4
    rate = 0.5 * np.where(is_female, np.array(ratios)[day], 1)
    return pl.DataFrame(
        {
            "id": [f"{seed}-{row}" for row in range(rows)],
            "decided": np.datetime64(last) - (len(ratios) - 1 - day),
            "sex": np.where(is_female, "F", "M"),
            "race": random.choice(["A", "B", "C"], rows),
            "income": random.normal(50, 10, rows).round(2),
            "shortlisted": np.where(random.random(rows) < rate, "yes", "no"),
            "hired": np.where(random.random(rows) < 0.5, "yes", "no"),
        }
    )


class Watch:
    def __init__(self, service, caller, **fields):
        self.service, self.caller = service, caller
        self.id = actions.create_monitor(service, caller, SPEC | fields).id

    def send(self, rows, *, judged=True, **options):
        body = rows.write_csv() if isinstance(rows, pl.DataFrame) else json.dumps(rows)
        feed = open_feed(self.service, self.caller, self.id)
        receipt, _ = asyncio.run(feed.add(body.encode(), None, ReadOptions(**options)))
        if judged:
            self.judge()
        return receipt

    def judge(self):
        store = judge(self.service.storage, self.id)
        with self.service.database.write() as session:
            store(session)
        return self.now

    def change(self, **fields):
        actions.change_monitor(self.service, self.caller, self.id, fields)
        return self.judge()

    @property
    def now(self):
        return actions.get_monitor(self.service, self.caller, self.id)

    @property
    def series(self):
        return actions.get_series(self.service, self.caller, self.id).periods

    @property
    def due_at(self):
        with self.service.database.read() as session:
            return session.get_one(MonitorRow, self.id).due_at

    def everything(self):
        """What must not depend on how the rows came."""
        now = self.now
        alerts = [alert.model_dump(exclude={"id"}) for alert in now.alerts]
        return now.rows, now.status, now.headline, alerts, now.findings, self.series

    def events(self):
        with self.service.database.read() as session:
            bodies = session.scalars(select(DeliveryRow.body).order_by(DeliveryRow.created_at))
            return [e for e in map(json.loads, bodies) if e["data"]["monitor"] == self.id]

"""The schema, which only migrations create.

Times are seconds since 1970. JSON is kept as text, which both databases give back unchanged.
"""

from evenhand.store.tables.access import KeyRow, SessionRow
from evenhand.store.tables.base import Base, Owned
from evenhand.store.tables.datasets import BlobRow, ChunkRow, DatasetRow, DeploymentRow
from evenhand.store.tables.jobs import JobRow, UnitRow, WorkerRow
from evenhand.store.tables.monitors import AlertRow, MonitorChunkRow, MonitorPeriodRow, MonitorRow
from evenhand.store.tables.plans import PlanNameRow, PlanRow
from evenhand.store.tables.webhooks import DeliveryRow, WebhookRow

__all__ = [
    "AlertRow",
    "Base",
    "BlobRow",
    "ChunkRow",
    "DatasetRow",
    "DeliveryRow",
    "DeploymentRow",
    "JobRow",
    "KeyRow",
    "MonitorChunkRow",
    "MonitorPeriodRow",
    "MonitorRow",
    "Owned",
    "PlanNameRow",
    "PlanRow",
    "SessionRow",
    "UnitRow",
    "WebhookRow",
    "WorkerRow",
]

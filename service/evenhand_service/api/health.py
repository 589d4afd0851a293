"""Routes for operators."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily

from evenhand.model import Model
from evenhand.resources import Status
from evenhand.version import VERSION
from evenhand_service.actions import health as actions
from evenhand_service.api import schema
from evenhand_service.api.dependencies import NO_QUERY, Reader, TheService
from evenhand_service.api.lookups import shared

router = APIRouter(tags=["operations"])


class Health(Model):
    status: Literal["ok"] = "ok"
    version: str = VERSION


@router.get("/healthz")
async def check_alive() -> Health:
    """Whether this process answers. It asks neither the database nor the broker."""
    return Health()


@router.get("/readyz")
async def check_ready(service: TheService) -> Health:
    """503 unless the database and the broker both answer, and the database has room for more."""
    # It opens a connection and needs no key, so callers who come together share one check.
    await shared(actions.require_ready, service)
    return Health()


@dataclass
class _Gauges:
    families: list[GaugeMetricFamily]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        return iter(self.families)


def _gauge(name: str, meaning: str, **options: Any) -> GaugeMetricFamily:
    documentation = f"{meaning}, in the whole cluster: take max() over servers, not sum()."
    return GaugeMetricFamily(name, documentation, **options)


@router.get(
    "/metrics", response_class=Response, responses=schema.files("text/plain"), dependencies=NO_QUERY
)
def get_metrics(service: TheService, caller: Reader) -> Response:
    """For Prometheus. The figures are totals over all workspaces."""
    load = actions.measure_load(service)
    jobs = _gauge("evenhand_jobs", "Stored jobs", labels=["status"])
    for status in get_args(Status):
        jobs.add_metric([status], load.jobs.get(status, 0))
    units = _gauge("evenhand_units", "Units of unfinished jobs", labels=["state"])
    for state in ("pending", "queued", "running"):
        units.add_metric([state], load.units.get(state, 0))
    slots = _gauge("evenhand_slots", "Slots of live workers", value=load.slots)
    unserved = _gauge(
        "evenhand_unserved_jobs", "Jobs that no live worker can run", value=load.unserved_jobs
    )
    text = generate_latest() + generate_latest(_Gauges([jobs, units, slots, unserved]))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

"""Whether the service can work, and how much it has to do."""

from collections.abc import Mapping
from typing import NamedTuple

from evenhand.errors import Unavailable
from evenhand.store import load
from evenhand_service.service import Service


class Load(NamedTuple):
    slots: int
    jobs: Mapping[str, int]
    """By status."""
    units: Mapping[str, int]
    """By state."""
    unserved_jobs: int


def require_ready(service: Service) -> None:
    if service.stopping.is_set():
        raise Unavailable("The server is shutting down.")
    with service.database.read() as session:
        load.slots(session)
    service.database.require_spare_connection()
    service.broker.is_empty()
    service.storage.require_reachable()


def measure_load(service: Service) -> Load:
    with service.database.read() as session:
        return Load(
            load.slots(session),
            load.jobs(session),
            load.units(session),
            load.unserved_jobs(session),
        )

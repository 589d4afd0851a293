"""Periodic work that only the elected process does."""

from collections.abc import Callable
from dataclasses import dataclass

from evenhand.analyses.kind import deferred
from evenhand.jobs.monitor_upkeep import wake_monitors
from evenhand.settings import Settings
from evenhand.store import maintenance
from evenhand.store.database import Database


@dataclass(frozen=True)
class Upkeep:
    """Each has a thread of its own, and writes nothing when nothing is due.

    At a change of the elected process, two may run it at once.
    """

    run: Callable[[Settings, Database], object]
    seconds: float
    """The pause between runs."""


UPKEEP = [
    Upkeep(wake_monitors, seconds=0.5),
    Upkeep(maintenance.tidy, seconds=1),
    Upkeep(deferred("evenhand.jobs.headlines:keep_up"), seconds=5),
]

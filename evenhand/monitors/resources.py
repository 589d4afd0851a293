"""Monitors, their alerts and their series as the API shows them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from evenhand.analyses.checks import Check, CheckPart
from evenhand.analyses.result import Estimate
from evenhand.model import Model
from evenhand.monitors.periods import Period
from evenhand.monitors.spec import MonitorSpec
from evenhand.tables import Group

AlertType = Literal["check", "drift", "stale"]
MonitorStatus = Literal["ok", "alerting", "unknown"]


class Alert(Model):
    id: str
    type: AlertType
    check: Check | None
    """For the type `check`."""
    columns: list[str]
    """The attribute, or the columns that drifted, when it opened."""
    period: datetime
    """The start of the period in which it opened."""
    resolved: datetime | None
    """The start of the period in which it resolved. Null while it is open."""
    withdrawn: bool = False
    """Whether later rows, corrections or a change of the checks have taken its grounds away."""
    message: str


class WindowCheck(CheckPart, Check):
    """A check after one period, with the figures of its worst attribute.

    `estimate` is of the last `window` periods, at the level at which alerts are judged.
    """

    window: int
    own: Estimate
    """Of this period's rows alone, as an audit of them would give it. It opens no alert."""
    alerting: bool
    """Whether the check's alert is open. It stays so while the status is only inconclusive."""
    blind: bool
    """Whether the rows are such that the check could not have failed. `reason` says why."""


class ColumnDrift(Model):
    column: str
    """A feature, or the columns of the groups for the groups' shares."""
    window: int
    distance: float | None
    """The largest gap between the share of the reference's rows and of the window's in some range
    of values. Null where the rows are too few, or have never had the column."""
    at_least: float | None
    """The largest gap, over all rows or in one group, that chance cannot explain."""
    alerting: bool


class GroupFigures(Model):
    columns: list[str]
    group: Group
    """Its value is null for the rows whose group is not known."""
    rows: int
    decided: int
    """Rows that have a decision."""
    selected: int
    selection_rate: float | None
    outcomes: int | None = None
    """Decided rows that have an outcome."""
    completeness: float | None = None
    """Their share of the decided rows."""
    completeness_selected: float | None = None
    completeness_rejected: float | None = None
    tpr: float | None = None
    fpr: float | None = None
    mean_score: float | None = None


class PeriodFigures(Model):
    period: datetime
    """Its start."""
    ended: bool
    rows: int
    groups: list[GroupFigures]
    """For each attribute, and then their intersection."""
    checks: list[WindowCheck]
    """In the order of the monitor's."""
    drift: list[ColumnDrift]


class Series(Model):
    period: Period
    time_zone: str
    periods: list[PeriodFigures]
    """Oldest first. A period with no rows is left out."""


class KnownGroup(Model):
    column: str
    group: str
    since: datetime
    """The start of the first period that has it."""


class Findings(Model):
    """Where things stand after the latest period that has rows."""

    latest: datetime | None = None
    """The start of that period."""
    checks: list[WindowCheck] = Field(default_factory=list)
    drift: list[ColumnDrift] = Field(default_factory=list)
    recent: list[GroupFigures] = Field(default_factory=list)
    """Each group's figures over the 64 periods up to it."""
    groups: list[KnownGroup] = Field(default_factory=list)
    blind: list[str] = Field(default_factory=list)
    """Why something that should be watched cannot be judged."""
    uncovered: list[str] = Field(default_factory=list)
    """What the latest rows lack, such as outcomes, so that a pass rests on earlier ones."""
    notes: list[str] = Field(default_factory=list)


class MonitorSummary(Model):
    id: str
    name: str
    status: MonitorStatus
    """`ok` says that all is being judged and no alert is open, and not that every check passes.
    `unknown` says that no alert is open, but that something cannot be judged."""
    headline: str
    rows: int
    """All that it has taken, each id once, whether or not `keep_days` has removed them since."""
    rows_kept: int
    open_alerts: int
    judged: bool
    """Whether the figures and alerts take in every row and change so far."""
    judged_at: datetime | None
    created_at: datetime


class Monitor(MonitorSummary):
    spec: MonitorSpec
    """With its defaults filled in, and `plan` as an id."""
    alerts: list[Alert]
    """Open and resolved, oldest first. Those that were withdrawn are left out."""
    findings: Findings


class Receipt(Model):
    """For a batch that is stored."""

    monitor: str
    received: int
    added: int
    """Rows whose id is new."""
    updated: int
    """Rows that changed a known one."""
    rows: int
    """The monitor's, with this batch."""
    notes: list[str]
    """Such as a new group, or a column that the new rows lack."""
    judged: bool = False
    """Whether `wait` saw the batch judged. Only then are `status` and `alerts` given."""
    status: MonitorStatus | None = None
    alerts: list[Alert] | None = None

"""What a dataset, a plan or a monitor came from, and what came of it."""

from dataclasses import dataclass, field
from typing import Any

from evenhand.monitors.resources import Monitor, MonitorSummary
from evenhand.resources import DatasetSummary, JobSummary, Page, PlanSummary
from evenhand.store.keys import Caller
from evenhand.store.tables import DatasetRow, JobRow, PlanRow
from evenhand_service.actions.datasets import list_datasets
from evenhand_service.actions.jobs import list_jobs, surviving
from evenhand_service.actions.monitors import list_monitors
from evenhand_service.actions.plans import list_plans
from evenhand_service.service import Service

SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class Lineage:
    verb: str | None = None
    """How a job gave rise to it, such as "Made". None if no job did."""
    job: JobRow | None = None
    dataset: DatasetRow | None = None
    plan: PlanRow | None = None
    """These three are None once they have been deleted."""

    query: str = ""
    """Asks a list for all that came of it."""
    jobs: Page[JobSummary] | None = None
    job_datasets: dict[str, DatasetRow] | None = None
    plans: Page[PlanSummary] | None = None
    datasets: Page[DatasetSummary] | None = None
    monitors: list[MonitorSummary] = field(default_factory=list)


def dataset_lineage(service: Service, caller: Caller, dataset: DatasetSummary) -> Lineage:
    return Lineage(
        verb="Made" if dataset.job else None,
        **_origin(service, caller, job=dataset.job, dataset=dataset.source),
        query=f"dataset={dataset.id}",
        jobs=list_jobs(service, caller, dataset=dataset.id, limit=SHOWN),
        plans=list_plans(service, caller, dataset=dataset.id, limit=SHOWN),
        datasets=list_datasets(service, caller, source=dataset.id, limit=SHOWN),
        monitors=list_monitors(service, caller, baseline=dataset.id).items,
    )


def plan_lineage(service: Service, caller: Caller, plan: PlanSummary) -> Lineage:
    jobs = list_jobs(service, caller, plan=plan.id, limit=SHOWN)
    return Lineage(
        verb="Learned" if plan.job else None,
        **_origin(service, caller, job=plan.job, dataset=plan.dataset),
        query=f"plan={plan.id}",
        jobs=jobs,
        job_datasets=surviving(service, caller, DatasetRow, {job.dataset for job in jobs.items}),
        monitors=list_monitors(service, caller, plan=plan.id).items,
    )


def monitor_lineage(service: Service, caller: Caller, monitor: Monitor) -> Lineage:
    spec = monitor.spec
    return Lineage(**_origin(service, caller, dataset=spec.baseline, plan=spec.plan))


def _origin(service: Service, caller: Caller, **ids: str | None) -> dict[str, Any]:
    tables: dict[str, Any] = {"job": JobRow, "dataset": DatasetRow, "plan": PlanRow}
    return {
        noun: surviving(service, caller, tables[noun], [row_id]).get(row_id)
        for noun, row_id in ids.items()
        if row_id
    }

"""What to tell of a job that failed, and whether the same spec could succeed."""

from evenhand.errors import InvalidInput, TooLarge, listing
from evenhand.resources import Job
from evenhand.version import VERSION


def may_retry(job: Job) -> bool:
    """A fault of the spec or the data comes again. A limit may have been raised meanwhile."""
    status = job.error.status if job.error else None
    return job.version == VERSION and (status in (None, TooLarge.status) or not needs_change(job))


def needs_change(job: Job) -> bool:
    """Whether other settings may mend it, so that its form is offered first."""
    return job.error is not None and job.error.status < 500


def cause_of(job: Job) -> str:
    """A filter may have removed what the error misses, so it is named."""
    if job.error is None:
        return ""
    detail, where = job.error.detail, job.spec.get("where")
    if where and job.error.status == InvalidInput.status and "`where`" not in detail:
        return f"{detail} It used only the rows that `where` keeps, by {listing(where)}."
    return detail

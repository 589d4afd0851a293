"""What to tell of a job that failed, and whether the same spec could succeed."""

from evenhand.errors import listing
from evenhand.resources import Job


def may_retry(job: Job) -> bool:
    """A fault of the spec or the data comes again, unless the error itself advises a retry."""
    return not job.error or job.error.status >= 500 or "A retry keeps" in job.error.detail


def cause_of(job: Job) -> str:
    """A filter may have removed what the error misses, so it is named."""
    detail = job.error.detail if job.error else ""
    if may_retry(job) or "`where`" in detail or not (where := job.spec.get("where")):
        return detail
    return f"{detail} It used only the rows that `where` keeps, by {listing(where)}."

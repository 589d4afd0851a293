"""A job's report as data. Nothing here draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC
from importlib import import_module

from evenhand.analyses import KINDS
from evenhand.analyses.result import Result
from evenhand.analyses.spec import Spec
from evenhand.errors import Conflict
from evenhand.reports.names import sources
from evenhand.reports.report import Report
from evenhand.reports.wording import level, quoted
from evenhand.resources import Job
from evenhand.tables.ranges import condition
from evenhand.words import series


@dataclass(frozen=True, kw_only=True)
class Content(Report):
    """A report with all of its notes, and with what every kind of job has."""

    rows: str
    """How many rows were used, and why the others were not."""
    date: str
    provenance: list[tuple[str, str]]
    own_title: str | None = None
    """The one that the user gave."""
    sources: Sequence[tuple[str, str]] = ()
    """The data and the plans, by the names that the user knows."""


def report_content(job: Job) -> Content:
    if job.result is None:
        raise Conflict(f"Job {job.id} has no result to report: its status is {job.status}.")
    kind = KINDS[job.kind]
    result = job.result if isinstance(job.result, Result) else kind.read_result(job.result)
    spec = kind.read_spec(job.spec, result)
    report: Report = import_module(f"evenhand.reports.kinds.{job.kind}").report(spec, result)
    # A spec may name its plan by the id, which tells a reader nothing.
    subject = report.subject
    for key, name in job.names.items():
        subject = subject.replace(key, name)
    report = replace(
        report,
        subject=subject + _filter(spec),
        charts=[chart for chart in report.charts if chart.panels],
        # The page's tables come first, so that each has the same number in the workbook.
        tables=sorted(
            (table for table in report.tables if table.rows), key=lambda table: not table.most
        ),
        notes=[*result.notes, *report.notes, *_earlier_rules(result)],
    )
    when = (job.finished_at or job.created_at).astimezone(UTC)

    def named(key: str | None) -> str | None:
        name = job.names.get(key or "", key)
        return name if name == key else f"{name} ({key})"

    provenance = [
        ("Job", job.id),
        ("Finished" if job.finished_at else "Submitted", f"{when:%Y-%m-%d %H:%M:%S} UTC"),
        ("Dataset", named(job.dataset)),
        ("SHA-256 of the data", job.dataset_sha256),
        ("How it was read", " ".join(job.reading_notes)),
        ("Plan applied", named(job.plan)),
        ("Seed", str(spec.seed)),
        ("Confidence", level(spec.confidence)),
        ("Evenhand version", job.version),
        *((what, named(key)) for what, key in report.made),
    ]
    return Content(
        **vars(report),
        own_title=job.title,
        sources=sources(job),
        rows=_rows(result),
        date=f"{when.day} {when:%B %Y}",
        provenance=[(name, value) for name, value in provenance if value],
    )


def _earlier_rules(result: Result) -> list[str]:
    note = (
        "Evenhand 0.1.0 made this result. Later releases check more, and may reach another "
        "conclusion: run the job again before you rely on it."
    )
    return [note] if result.version == 1 else []


def _filter(spec: Spec) -> str:
    clauses = [condition(column, spec.where[column], quoted) for column in sorted(spec.where)]
    return f" Only rows where {series(clauses, most=len(clauses))} count." if clauses else ""


def _rows(result: Result) -> str:
    rows = result.rows
    if rows.used == rows.total:
        return f"All {rows.total:,} rows used" if rows.total > 1 else "1 row used"
    reasons = ", ".join(
        f"{count:,} {'filtered out' if reason == 'where' else f'left out: {reason}'}"
        for reason, count in sorted(rows.excluded.items())
    )
    return f"{rows.used:,} of {rows.total:,} rows used ({reasons})"

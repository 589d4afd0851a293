"""A report without its charts, as plain text in JSON: for a terminal, or a program's own page."""

from evenhand.model import Model
from evenhand.reports.content import Content, report_content
from evenhand.reports.report import Tone
from evenhand.reports.tables import Status, Table
from evenhand.resources import Job


class WrittenCell(Model):
    text: str
    interval: str
    footnote: int | None
    """The place, from 1, of its reason among the table's footnotes."""
    is_status: bool
    """Whether the text is a verdict, which a page sets off in colour."""


class WrittenTable(Model):
    title: str
    caption: str
    headings: list[str]
    numeric: list[bool]
    """For each column, whether it is aligned as numbers are."""
    rows: list[list[WrittenCell]]
    footnotes: list[str]
    left_out: int
    """The rows that only the workbook has."""


class Finding(Model):
    """What a job's report says."""

    title: str
    subject: str
    rows: str
    """How many rows were used, and why the others were not."""
    headline: str
    tone: Tone
    paragraphs: list[str]
    notes: list[str]
    tables: list[WrittenTable]
    made: dict[str, str]
    """The ids of the plans and datasets that the job made, by what they are."""


def write_finding(job: Job) -> Finding:
    """Raises Conflict if the job has no result."""
    return write_content(report_content(job))


def write_content(content: Content) -> Finding:
    return Finding(
        title=content.title,
        subject=content.subject,
        rows=content.rows,
        headline=content.headline,
        tone=content.tone,
        paragraphs=list(content.finding),
        notes=list(content.notes),
        tables=[_written(table) for table in content.tables if table.most],
        made={name: made for name, made in content.made if made},
    )


def _written(table: Table) -> WrittenTable:
    written = table.written()
    return WrittenTable(
        title=table.title,
        caption=table.caption,
        headings=table.headings,
        numeric=table.numeric,
        rows=[
            [
                WrittenCell(**cell._asdict(), is_status=isinstance(original, Status))
                for cell, original in zip(row, cells.values(), strict=True)
            ]
            for row, cells in zip(written.rows, table.rows, strict=False)
        ],
        footnotes=written.footnotes,
        left_out=table.left_out,
    )

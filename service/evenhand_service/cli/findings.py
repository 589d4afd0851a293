"""A job's report, for the terminal."""

from rich.text import Text

from evenhand.reports.content import Content, report_content
from evenhand.reports.tables import Status, Table, Written
from evenhand.resources import Job
from evenhand_service.cli.terminal import say, show_fields, show_table
from evenhand_service.cli.text import harmless

_STYLES = {"adverse": "red", "inconclusive": "yellow", "clear": "green"}


def show_result(job: Job, *, brief: bool) -> None:
    """The finding comes last, where it is still in view after long tables."""
    content = report_content(job)
    say(content.title, "bold")
    say(f"{content.subject} {content.rows}.")
    say()
    for table in content.tables:
        if table.most and not brief:
            show_report_table(table)
    for note in content.notes:
        say(f"Note: {note}")
    if content.notes:
        say()
    show_headline(content)
    for paragraph in content.finding:
        say(paragraph)
    say()
    show_fields([("Job", job.id), ("Dataset", job.dataset), *content.made])


def show_headline(content: Content) -> None:
    say(content.headline, f"bold {_STYLES.get(content.tone, '')}")


def show_report_table(table: Table) -> None:
    written = table.written()
    rows = [
        [_cell(cell, original) for cell, original in zip(row, cells.values(), strict=True)]
        for row, cells in zip(written.rows, table.rows, strict=False)
    ]
    say(table.title, "bold")
    show_table(table.headings, rows, table.numeric)
    remarks = [table.caption, *(f"[{n}] {text}" for n, text in enumerate(written.footnotes, 1))]
    if table.left_out:
        remarks.append(f"And {table.left_out:,} more rows, which --report FILE.xlsx saves.")
    for remark in filter(None, remarks):
        say(remark, "dim")
    if any(remarks):
        say()


def _cell(cell: Written, original: object) -> Text:
    style = _STYLES.get(original, "") if isinstance(original, Status) else ""
    return Text.assemble(
        (harmless(cell.text), style),
        f" [{cell.footnote}]" if cell.footnote else "",
        (f"\n{cell.interval}" if cell.interval else "", "dim"),
    )

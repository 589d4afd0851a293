"""A job's finding for the terminal, from the JSON of `evenhand.reports.written.Finding`."""

from typing import Any

from rich.text import Text

from evenhand_service.cli.terminal import say, show_notes, show_table
from evenhand_service.cli.text import harmless

_STYLES = {"adverse": "red", "concern": "yellow", "inconclusive": "yellow", "clear": "green"}
_STYLES |= {"fail": "red", "pass": "green"}


def show_finding(finding: Any, *, brief: bool) -> None:
    """The headline comes last, where it is still in view after long tables."""
    say(finding["title"], "bold")
    say(f"{finding['subject']} {finding['rows']}.")
    say()
    for table in () if brief else finding["tables"]:
        _show_table(table)
    show_notes(finding["notes"])
    if finding["notes"]:
        say()
    show_headline(finding)


def show_headline(finding: Any, *, paragraphs: int | None = None) -> None:
    say(finding["headline"], f"bold {_STYLES.get(finding['tone'], '')}")
    for paragraph in finding["paragraphs"][:paragraphs]:
        say(paragraph)


def _show_table(table: Any) -> None:
    say(table["title"], "bold")
    show_table(table["headings"], [[*map(_cell, row)] for row in table["rows"]], table["numeric"])
    remarks = [table["caption"], *(f"[{n}] {text}" for n, text in enumerate(table["footnotes"], 1))]
    if table["left_out"]:
        remarks.append(f"And {table['left_out']:,} more rows, which --report FILE.xlsx saves.")
    for remark in filter(None, remarks):
        say(remark, "dim")
    if any(remarks):
        say()


def _cell(cell: Any) -> Text:
    return Text.assemble(
        (harmless(cell["text"]), _STYLES.get(cell["text"], "") if cell["is_status"] else ""),
        f" [{cell['footnote']}]" if cell["footnote"] else "",
        (f"\n{cell['interval']}" if cell["interval"] else "", "dim"),
    )

"""A report's tables as the sheets of a workbook, with every row and every digit."""

import json
from collections.abc import Iterator, Sequence
from textwrap import wrap

import polars as pl

from evenhand.reports.content import Content
from evenhand.reports.numbers import Number
from evenhand.reports.tables import Cell, Table
from evenhand.resources import Job

CELL_LENGTH = 30_000
UNITS = "Rates and their gaps are shares of 1, not percentages. An undefined figure is empty."


def sheets(job: Job, content: Content) -> dict[str, pl.DataFrame]:
    tables = {f"{number} {table.title}": table for number, table in enumerate(content.tables, 1)}
    about = [
        *([("Title", content.own_title)] if content.own_title else []),
        (content.title, content.subject),
        *content.sources,
        ("Finding", content.headline),
        *(("Finding", sentence) for sentence in content.finding),
        ("Rows", content.rows),
        *(("Note", note) for note in content.notes),
        ("Units", UNITS),
        *((f"Sheet {name}", table.caption) for name, table in tables.items()),
        *content.provenance,
        *(
            (f"Spec: {name}", piece)
            for name, value in sorted(job.spec.items())
            for piece in wrap(json.dumps(value, ensure_ascii=False, sort_keys=True), CELL_LENGTH)
        ),
    ]
    summary = pl.DataFrame(about, schema=["Item", "Text"], orient="row")
    return {"Summary": summary} | {name: _frame(table) for name, table in tables.items()}


def _frame(table: Table) -> pl.DataFrame:
    rows = list(table.rows)
    return pl.DataFrame(
        [
            column
            for heading in table.headings
            for column in _columns(heading, [row[heading] for row in rows])
        ]
    )


def _columns(heading: str, cells: Sequence[Cell]) -> Iterator[pl.Series]:
    """An estimate spreads over the columns that it has something for."""
    values = [cell.value if isinstance(cell, Number) else cell for cell in cells]
    yield pl.Series(heading, values, strict=False)
    for part, dtype in (("low", pl.Float64), ("high", pl.Float64), ("reason", pl.String)):
        parts = [getattr(cell, part) if isinstance(cell, Number) else None for cell in cells]
        if any(value is not None for value in parts):
            yield pl.Series(f"{heading}: {part}", parts, dtype)

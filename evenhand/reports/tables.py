"""A report's tables, as data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from evenhand.reports.numbers import Number, amount

Cell = str | int | float | Number | None
"""None is for what does not apply. What is undefined is a `Number` with no value."""


class Status(str):
    """Text that a page sets off in colour: `adverse`, `concern`, `inconclusive` or `clear`."""


class Written(NamedTuple):
    """A cell as it is shown."""

    text: str
    interval: str = ""
    footnote: int | None = None
    """The place, from 1, of its reason among the table's footnotes."""


class WrittenTable(NamedTuple):
    rows: list[list[Written]]
    footnotes: list[str]


@dataclass(frozen=True)
class LazyRows(Sequence[Mapping[str, Cell]]):
    """A row for each item, made when it is read: a page shows few of a large study's rows."""

    items: Sequence[Any]
    row: Callable[[Any], Mapping[str, Cell]]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, at: int | slice) -> Any:
        return (
            [*map(self.row, self.items[at])] if isinstance(at, slice) else self.row(self.items[at])
        )


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Mapping[str, Cell]]
    """Cells by heading. Every row has the same headings."""
    caption: str = ""
    most: int = 60
    """How many rows a page or a terminal shows. The workbook has them all."""
    labels: int = 1
    """How many columns name a row, where some of those hold numbers."""

    @property
    def headings(self) -> list[str]:
        return list(self.rows[0])

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it is aligned as numbers are. The first names the rows."""
        shown = self.rows[: self.most]
        kinds = [{type(row[name]) for row in shown} - {type(None)} for name in self.headings[1:]]
        return [False, *(bool(kind) and not kind & {str, Status} for kind in kinds)]

    @property
    def further_labels(self) -> range:
        """The columns between the first and the figures, which a narrow page folds away."""
        numeric, first = self.numeric, list(self.rows[0].values())
        figures = range(self.labels, len(first))
        return range(
            1, next((at for at in figures if numeric[at] or isinstance(first[at], Status)), 1)
        )

    @property
    def left_out(self) -> int:
        return max(len(self.rows) - self.most, 0)

    def written(self) -> WrittenTable:
        reasons: dict[str, int] = {}

        def write(cell: Cell) -> Written:
            if isinstance(cell, Number):
                footnote = None
                if cell.reason and (cell.value is None or not cell.interval):
                    footnote = reasons.setdefault(cell.reason, len(reasons) + 1)
                return Written(cell.text, cell.interval, footnote)
            if isinstance(cell, str):
                return Written(cell)
            if cell is None:
                return Written("\N{EN DASH}")
            return Written(f"{cell:,}" if isinstance(cell, int) else amount(cell).text)

        rows = [[write(cell) for cell in row.values()] for row in self.rows[: self.most]]
        return WrittenTable(rows, list(reasons))


def yes_or_no(answer: bool | None) -> str | None:
    return None if answer is None else "yes" if answer else "no"

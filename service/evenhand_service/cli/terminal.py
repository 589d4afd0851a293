"""Paragraphs and tables. All text is shown as it is, whatever markup it may look like."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evenhand_service.cli.text import harmless

PARAGRAPH_WIDTH = 100
WIDEST_COLUMN = 44
GAP = 3
NOTE = "Note: "

_console = Console(highlight=False, markup=False, emoji=False)
if not _console.is_terminal:
    _console.width = PARAGRAPH_WIDTH


def say(text: str = "", style: str = "") -> None:
    lines = Text(harmless(text), style).wrap(_console, min(_console.width, PARAGRAPH_WIDTH))
    for line in lines:
        line.rstrip()
        _console.print(line)


def show_notes(notes: Iterable[str]) -> None:
    """Each set off from the next, so that a reader can skim them."""
    width = min(_console.width, PARAGRAPH_WIDTH) - len(NOTE)
    for note in notes:
        for place, line in enumerate(Text(harmless(note)).wrap(_console, width)):
            line.rstrip()
            _console.print(Text.assemble((" " * len(NOTE) if place else NOTE, "dim"), line))


def show_fields(fields: Iterable[tuple[str, object]]) -> None:
    """A line each, never broken, so that an id or a path can be copied."""
    given = [(harmless(name), value) for name, value in fields if value is not None]
    width = max(len(name) for name, _ in given)
    for name, value in given:
        line = Text.assemble((name.ljust(width + 2), "dim"), harmless(str(value)))
        _console.print(line, soft_wrap=True)


def show_list(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A line for each row, whatever the width, so that grep and awk can read it."""
    lines = [[harmless("-" if cell is None else str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(headings, *lines, strict=True)]
    for number, line in enumerate([headings, *lines]):
        cells = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        _console.print(Text("  ".join(cells).rstrip(), "" if number else "bold"), soft_wrap=True)


def show_table(
    headings: Sequence[str], rows: Sequence[Sequence[Text]], numeric: Sequence[bool]
) -> None:
    """A table too wide for the terminal goes on below, with its row names again."""
    headings = [harmless(heading) for heading in headings]
    widths = []
    for place, heading in enumerate(headings):
        lines = [line for row in rows for line in row[place].plain.splitlines()]
        widths.append(min(max(map(cell_len, [*lines, *heading.split(), " "])), WIDEST_COLUMN))
    for places in _parts(widths, _naming_columns(rows, numeric)):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        spare = _console.width - sum(widths[place] + GAP for place in places) + GAP
        for place in places:
            # Headings stay on one line while there is room.
            extra = max(min(cell_len(headings[place]) - widths[place], spare), 0)
            spare -= extra
            table.add_column(
                Text(headings[place]),
                justify="right" if numeric[place] else "left",
                overflow="fold",
                max_width=widths[place] + extra,
            )
        for row in rows:
            table.add_row(*(row[place] for place in places))
        _console.print(table)
        _console.print()


def _naming_columns(rows: Sequence[Sequence[Text]], numeric: Sequence[bool]) -> int:
    """How many of the first columns it takes to tell the rows apart."""
    count = 1
    while count < len(numeric) - 1 and not numeric[count]:
        if len({tuple(cell.plain for cell in row[:count]) for row in rows}) == len(rows):
            break
        count += 1
    return count


def _parts(widths: Sequence[int], naming: int) -> Iterator[list[int]]:
    part = list(range(naming))
    for place in range(naming, len(widths)):
        width = sum(widths[each] + GAP for each in part) + widths[place]
        if width > _console.width and len(part) > naming:
            yield part
            part = list(range(naming))
        part.append(place)
    yield part


def when(moment: datetime | None) -> str | None:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else None

"""What several client commands share."""

import inspect
import signal
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from evenhand.client import Client

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Brief = Annotated[bool, typer.Option("--brief", help="Print the finding without its tables.")]
Limit = Annotated[int, typer.Option(min=0, help="How many to list, newest first. 0 lists all.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")]
Search = Annotated[
    str | None,
    typer.Option(
        "--search",
        "-q",
        metavar="WORDS",
        help="List those with these words in a name or a finding.",
    ),
]
OfDataset = Annotated[str | None, typer.Option(metavar="ID", help="List those of this dataset.")]
Report = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Save the report as .html, or its tables as .xlsx."),
]

READING = {
    "encoding": (str, "NAME", "The text's encoding, such as cp1252. By default UTF-8."),
    "columns": (str, "A,B,...", "Names for the columns of a file that has no header."),
    "missing": (str, "A,B,...", "What stands for a missing value, in place of NA, N/A and so on."),
    "separator": (str, "CHAR", "A character, or comma, semicolon, tab, pipe or space."),
    "decimal": (str, "point|comma", "The decimal mark."),
    "date_order": (str, "day_first|month_first", "How to read a date such as 01/02/2024."),
    "sheet": (str, "NAME", "The workbook's sheet."),
    "skip_rows": (int, "N", "How many rows stand above the header."),
    "keep_totals": (bool, None, "Read a row that looks like a total as an ordinary row."),
}


def reads_a_file(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the reading options. The command gets those that were given, as `reading`."""

    @wraps(command)
    def gathered(**arguments: Any) -> None:
        given = {name: value for name in READING if (value := arguments.pop(name)) is not None}
        command(**arguments, reading=given)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    for name, (value_type, metavar, text) in READING.items():
        option = typer.Option("--" + name.replace("_", "-"), metavar=metavar, help=text)
        annotation = Annotated[value_type | None, option]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered


def tidy_up_on_sigterm() -> None:
    """Treat it as Ctrl-C, which removes drafts and stops what the command has started."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def connect() -> "Client":
    from evenhand.client import Client

    tidy_up_on_sigterm()
    return Client()

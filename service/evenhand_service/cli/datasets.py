"""Commands for datasets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from evenhand_service.cli.lists import print_list
from evenhand_service.cli.options import AsJson, Limit, Output, Search, connect, reads_a_file
from evenhand_service.cli.text import print_json, tell

if TYPE_CHECKING:
    from evenhand.tables import ColumnProfile

commands = typer.Typer(help="Upload, list, show, download, delete.", no_args_is_help=True)

DatasetId = Annotated[str, typer.Argument(metavar="DATASET", help="The dataset's id.")]


@commands.command()
@reads_a_file
def upload(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    *,
    name: Annotated[str | None, typer.Option(help="By default the file's name.")] = None,
    as_json: AsJson = False,
    reading: Any,
) -> None:
    """Store a file, and print only its id to standard output."""
    dataset = connect().upload(file, name=name, **reading)
    if as_json:
        return print_json(dataset)
    for note in dataset.notes:
        tell(f"In reading {file}: {note}")
    tell(f"Stored {file}. Rows: {dataset.rows:,}. Columns: {len(dataset.columns):,}.")
    return typer.echo(dataset.id)


@commands.command("list")
def list_datasets(
    *,
    search: Search = None,
    origin: Annotated[
        Literal["uploaded", "made"] | None, typer.Option(help="Uploaded, or made by a job.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="ID", help="List those made from this dataset.")
    ] = None,
    limit: Limit = 0,
    as_json: AsJson = False,
) -> None:
    """List the datasets, newest first."""
    columns = {"Dataset": "{id}", "Rows": "{rows:,}", "Created": "{created_at}", "Name": "{name}"}
    print_list(
        "datasets", columns, limit=limit, as_json=as_json, q=search, origin=origin, source=source
    )


@commands.command()
def show(dataset: DatasetId, as_json: AsJson = False) -> None:
    """Print a dataset's columns, and the notes from reading it."""
    found = connect().dataset(dataset)
    if as_json:
        print_json(found)
        return
    from evenhand_service.cli.terminal import say, show_fields, show_list, show_notes, when

    show_fields(
        [
            ("Dataset", found.id),
            ("Name", found.name),
            ("Rows", f"{found.rows:,}"),
            ("Made by", found.job),
            ("Made from", found.source),
            ("SHA-256", found.sha256),
            ("Created", when(found.created_at)),
        ]
    )
    say()
    show_list(
        ["Column", "Type", "Missing", "Distinct", "Values"],
        ([c.name, c.type, f"{c.missing:,}", f"{c.distinct:,}", _values(c)] for c in found.columns),
    )
    show_notes(found.notes)


def _values(column: "ColumnProfile") -> str | None:
    from evenhand.errors import listing

    if column.min is not None and column.max is not None:
        return f"{column.min:.10g} to {column.max:.10g}"
    return listing((each.value for each in column.values), most=4) if column.values else None


@commands.command()
def download(dataset: DatasetId, output: Output) -> None:
    """Save a dataset as .csv, .parquet, .json or .xlsx."""
    connect().download(dataset, output)
    tell(f"Wrote {output}.")


@commands.command()
def delete(datasets: Annotated[list[str], typer.Argument(metavar="DATASET...")]) -> None:
    """Remove datasets. Their jobs and plans stay."""
    client = connect()
    for dataset in datasets:
        client.delete_dataset(dataset)
        tell(f"Deleted {dataset}.")

"""Commands for plans."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand_service.cli.lists import print_list
from evenhand_service.cli.options import AsJson, Limit, OfDataset, Output, Search, connect
from evenhand_service.cli.text import print_json, tell

if TYPE_CHECKING:
    from evenhand.client import Transformer

commands = typer.Typer(help="List, show, export, import, delete.", no_args_is_help=True)

HOLDS_ROWS = " It holds rows or exact values of the training data: guard it as you do that data."

Reference = Annotated[str, typer.Argument(metavar="PLAN", help="A name, name@version or id.")]


@commands.command("list")
def list_plans(
    *,
    search: Search = None,
    type: Annotated[str | None, typer.Option(help="Such as repair.")] = None,
    name: Annotated[str | None, typer.Option(help="List the versions of this name.")] = None,
    dataset: OfDataset = None,
    limit: Limit = 0,
    as_json: AsJson = False,
) -> None:
    """List the plans, newest first."""
    columns = {
        "Plan": "{id}",
        "Type": "{type}",
        "Created": "{created_at}",
        "Name": "{name}@{version}",
        "Finding": "{headline}",
    }
    wanted = {"q": search, "type": type, "name": name, "dataset": dataset}
    print_list("plans", columns, limit=limit, as_json=as_json, **wanted)


@commands.command()
def show(plan: Reference, as_json: AsJson = False) -> None:
    """Print where a plan came from, what it does, and what it warned of."""
    stored = connect().plan(plan)
    found = stored.summary
    if as_json:
        print_json(found)
        return
    from evenhand_service.cli.terminal import show_fields, show_notes, when

    show_fields(
        [
            ("Plan", found.id),
            ("Name", f"{found.name}@{found.version}"),
            ("Type", found.type),
            ("Title", found.title),
            ("Finding", found.headline),
            *stored.describe(),
            ("Learned", found.setting),
            ("Needs", ", ".join(found.inputs)),
            ("Holds rows", "yes" if found.holds_data else "no"),
            ("Job", found.job),
            ("Dataset", found.dataset),
            ("Imported from", found.imported_as),
            ("SHA-256", found.sha256),
            ("Created", when(found.created_at)),
        ]
    )
    show_notes(dict.fromkeys([*found.notes, *found.warnings]))


@commands.command()
def export(plan: Reference, output: Output) -> None:
    """Save a plan as one JSON file."""
    save_plan_file(connect().plan(plan), output)


def save_plan_file(plan: "Transformer", path: Path) -> None:
    plan.export(path)
    tell(f"Wrote {path}." + HOLDS_ROWS * plan.holds_rows)


@commands.command("import")
def import_plan(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    *,
    name: Annotated[str | None, typer.Option(help="By default the name in the file.")] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Add no version if one of that name is this very plan.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Store an exported plan, and print only its id to standard output."""
    stored = connect().import_plan(file, name=name, once=once)
    if as_json:
        return print_json(stored.summary)
    tell(f"Stored as {stored.reference}." + HOLDS_ROWS * stored.holds_rows)
    return typer.echo(stored.id)


@commands.command()
def delete(plans: Annotated[list[str], typer.Argument(metavar="PLAN...")]) -> None:
    """Remove versions of plans. A bare name means its newest version."""
    client = connect()
    for plan in plans:
        found = client.plan(plan)
        client.delete_plan(found)
        tell(f"Deleted {found.reference}.")

"""Commands for the files behind datasets and large plans."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.errors import EvenhandError, InvalidInput
from evenhand.words import counted
from evenhand_service.cli.operate import open_storage

if TYPE_CHECKING:
    from evenhand.store.maintenance import Outcome

commands = typer.Typer(help="Move, check and adopt the stored files.", no_args_is_help=True)


@commands.command()
def move(
    to_database: Annotated[
        bool, typer.Option("--to-database", help="Move them back from the object store.")
    ] = False,
) -> None:
    """Move datasets and large plans from the database to EVENHAND_STORAGE_URL.

    The service may run meanwhile. Stop this at any time, and run it again to carry on.
    """
    from evenhand.store import maintenance

    storage = open_storage()
    if storage.objects is None:
        raise InvalidInput("Set EVENHAND_STORAGE_URL, here and on every server and worker.")
    _report(maintenance.move(storage, "database" if to_database else "objects"), "moved")


@commands.command()
def check(
    remove_strays: Annotated[
        bool,
        typer.Option(
            "--remove-strays", help="Delete the objects that this database does not know."
        ),
    ] = False,
) -> None:
    """Read every stored file, and compare it with its hash."""
    from evenhand.store import maintenance

    storage = open_storage()
    if storage.objects and (strays := maintenance.strays(storage)):
        if remove_strays:
            storage.objects.remove(strays)
        fate = "removed" if remove_strays else "which --remove-strays deletes"
        typer.echo(f"{counted(len(strays), 'stray object')}, {fate}.", err=True)
    _report(maintenance.check(storage), "sound")


@commands.command()
def adopt() -> None:
    """Make the store of EVENHAND_STORAGE_URL this database's, as after a restore.

    The database that had it can no longer write or delete there.
    """
    if open_storage(adopt=True).objects is None:
        raise InvalidInput("Set EVENHAND_STORAGE_URL to the store that is to be adopted.")
    typer.echo("The store is this database's. `evenhand storage check` reads its files.", err=True)


def _report(outcomes: Iterable["Outcome"], done: str) -> None:
    files = size = damaged = 0
    for outcome in outcomes:
        word = done if outcome.is_sound else "damaged"
        typer.echo(f"{word}  {outcome.workspace}  {outcome.size}  {' '.join(outcome.holders)}")
        if outcome.is_sound:
            files, size = files + 1, size + outcome.size
        else:
            damaged += 1
    typer.echo(f"{counted(files, 'file')} {done}, {size / 1e6:,.1f} MB.", err=True)
    if damaged:
        raise EvenhandError(
            f"{counted(damaged, 'file')} damaged or missing. Restore each from a backup, upload it "
            "again, or delete its datasets and plans."
        )

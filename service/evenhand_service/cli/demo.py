"""The main job on made-up data, through a service that lives only as long as the command."""

from pathlib import Path
from typing import Annotated

import typer

from evenhand_service.cli.options import tidy_up_on_sigterm

commands = typer.Typer()


@commands.command()
def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the reports go.")
    ] = Path("evenhand-demo"),
) -> None:
    """Repair, audit, study and monitor made-up hiring data, start to finish."""
    from evenhand_service.cli.temporary import temporary_service

    tidy_up_on_sigterm()
    output.mkdir(parents=True, exist_ok=True)
    with temporary_service() as connect:
        # Imported only now, while the service starts.
        from evenhand_service.cli.tour import tour

        with connect() as client:
            tour(client, output)

"""The command line. Each command imports what it needs when it runs, so that --help is quick."""

import sys

import typer

from evenhand.errors import EvenhandError
from evenhand_service.cli import operate

app = typer.Typer(
    help="Audit decisions for fairness, and repair them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(operate.commands)
app.add_typer(operate.keys, name="keys")


def main() -> None:
    try:
        app()
    except EvenhandError as error:
        sys.exit(f"Error: {error}")

"""The command line. Each command imports what it needs when it runs, so that --help is quick."""

import gc
import sys
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from evenhand.errors import EvenhandError
from evenhand.version import VERSION
from evenhand_service.cli import (
    datasets,
    demo,
    jobs,
    monitors,
    operate,
    plans,
    storage,
    webhooks,
    work,
)
from evenhand_service.cli.text import harmless

USAGE_ERROR = 2
ON_UNKNOWN = '--on-unknown keep or, for `run`, "on_unknown": "keep" in the spec'

app = typer.Typer(
    help="Audit decisions for fairness, and repair them. `evenhand demo` shows how.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Importing Rich's Markdown would double the time of --help.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.add_typer(demo.commands)
app.add_typer(work.commands)
app.add_typer(datasets.commands, name="datasets")
app.add_typer(jobs.commands, name="jobs")
app.add_typer(plans.commands, name="plans")
app.add_typer(monitors.commands, name="monitors")
app.add_typer(webhooks.commands, name="webhooks")
app.add_typer(operate.commands)
app.add_typer(operate.keys, name="keys")
app.add_typer(storage.commands, name="storage")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"evenhand {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # Imports and large results are a million small objects, which would be scanned again and again.
    gc.set_threshold(100_000)
    # A pipe on Windows cannot carry every name, and that must not decide a gate's exit code.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        app(prog_name="evenhand")
    except (EvenhandError, OSError) as error:
        sys.exit(f"Error: {harmless(str(error)).replace('on_unknown=keep', ON_UNKNOWN)}")
    except SystemExit as ending:
        sys.exit(1 if ending.code == USAGE_ERROR else ending.code)

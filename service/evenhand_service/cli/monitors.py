"""Commands for monitors."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from evenhand.errors import Conflict, InvalidInput
from evenhand.words import counted
from evenhand_service.cli.gates import GATE_FAILED
from evenhand_service.cli.lists import print_list
from evenhand_service.cli.options import AsJson, Brief, Limit, Search, connect, reads_a_file
from evenhand_service.cli.text import print_json, tell
from evenhand_service.cli.work import read_json

if TYPE_CHECKING:
    from evenhand.client import Client

commands = typer.Typer(help="Create, send rows, show, change, delete.", no_args_is_help=True)

JUDGING_SECONDS = 300


class Gate(StrEnum):
    ALERTING = "alerting"
    UNKNOWN = "unknown"


Reference = Annotated[str, typer.Argument(metavar="MONITOR", help="Its name or id.")]
SpecFile = Annotated[Path, typer.Argument(metavar="SPEC", help="A JSON file, or - for stdin.")]
FailOn = Annotated[
    Gate | None,
    typer.Option(
        help="Exit with 3 if an alert is open; with `unknown`, also if something cannot be judged."
    ),
]


@commands.command()
def create(spec: SpecFile, as_json: AsJson = False) -> None:
    """Create a monitor, and print only its id to standard output."""
    monitor = connect().create_monitor(_read_fields(spec))
    if as_json:
        return print_json(monitor)
    tell(f"Created {monitor.name}.")
    return typer.echo(monitor.id)


@commands.command()
@reads_a_file
def send(
    monitor: Reference,
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    *,
    fail_on: FailOn = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Do not wait for the rows to be judged.")
    ] = False,
    as_json: AsJson = False,
    reading: Any,
) -> None:
    """Send new rows, or late outcomes and groups, and print where things then stand."""
    if detach and fail_on:
        raise InvalidInput("--detach waits for no judging, so no --fail-on.")
    from evenhand.client.monitors import post_rows

    client = connect()
    receipt = post_rows(client.connection, monitor, file, 0 if detach else JUDGING_SECONDS, reading)
    for note in receipt["notes"]:
        tell(f"Note: {note}")
    tell(
        f"Stored {counted(receipt['received'], 'row')}: {receipt['added']:,} new, "
        f"{receipt['updated']:,} changed."
    )
    if as_json:
        print_json(receipt)
    if not detach:
        found = fetch(client, monitor)
        if not as_json:
            from evenhand_service.cli.findings import show_headline

            show_headline(fetch(client, found["id"], "finding"))
        _enforce(fail_on, found, judged=receipt["judged"])


@commands.command("list")
def list_monitors(
    *,
    search: Search = None,
    status: Annotated[
        Literal["ok", "alerting", "unknown"] | None, typer.Option(help="List only these.")
    ] = None,
    limit: Limit = 0,
    as_json: AsJson = False,
) -> None:
    """List the monitors, newest first."""
    columns = {"Monitor": "{id}", "Status": "{status}", "Rows": "{rows:,}", "Name": "{name}"}
    columns["Finding"] = "{headline}"
    print_list("monitors", columns, limit=limit, as_json=as_json, q=search, status=status)


@commands.command()
def show(
    monitor: Reference,
    fail_on: FailOn = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the report as .html.")
    ] = None,
    brief: Brief = False,
    as_json: AsJson = False,
) -> None:
    """Print a monitor's alerts and checks. With --fail-on, it first waits for any judging."""
    client = connect()
    found = fetch(client, monitor, wait=JUDGING_SECONDS if fail_on else 0)
    if report:
        client.save_monitor_report(found["id"], report)
        tell(f"Wrote {report}.")
    if as_json:
        print_json(found)
    else:
        from evenhand_service.cli.findings import show_finding

        show_finding(fetch(client, found["id"], "finding"), brief=brief)
    _enforce(fail_on, found, judged=found["judged"])


@commands.command()
def series(
    monitor: Reference,
    last: Annotated[int | None, typer.Option(min=1, help="Only so many periods.")] = None,
) -> None:
    """Print each period's figures as JSON."""
    print_json(connect().series(monitor, last=last))


@commands.command()
def change(monitor: Reference, spec: SpecFile, as_json: AsJson = False) -> None:
    """Change the fields that SPEC gives, such as `checks`. Every period is judged again."""
    changed = connect().change_monitor(monitor, _read_fields(spec))
    return print_json(changed) if as_json else tell(f"Changed {changed.name}.")


@commands.command()
def delete(monitors: Annotated[list[str], typer.Argument(metavar="MONITOR...")]) -> None:
    """Remove monitors, with their rows and alerts."""
    client = connect()
    for monitor in monitors:
        client.delete_monitor(monitor)
        tell(f"Deleted {monitor}.")


def fetch(client: "Client", monitor: str, *part: str, **query: Any) -> Any:
    """As JSON, since a monitor's models take a second to import."""
    from evenhand.client.connection import route

    return client.connection.get(route("monitors", monitor, *part), **query)


def _read_fields(path: Path) -> dict[str, Any]:
    if not isinstance(fields := read_json(path), dict):
        raise InvalidInput(f"The spec {path} must be a JSON object.")
    return fields


def _enforce(gate: Gate | None, monitor: Any, *, judged: bool) -> None:
    if gate is None:
        return
    if not judged and monitor["status"] != "alerting":
        raise Conflict(
            f"The gate cannot tell: the rows were not judged within {JUDGING_SECONDS} seconds. "
            "Is a worker running?"
        )
    fails = monitor["status"] in ("alerting", gate)
    reason = {
        "alerting": f"{counted(monitor['open_alerts'], 'alert is', 'alerts are')} open",
        "unknown": "no alert is open, but something cannot be judged",
        "ok": "no alert is open",
    }[monitor["status"]]
    tell(f"Gate {'failed' if fails else 'passed'}: {reason}.")
    if fails:
        raise typer.Exit(GATE_FAILED)

"""Commands for jobs."""

import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from evenhand_service.cli.gates import FailOn, Gate, enforce_gates, require_gates
from evenhand_service.cli.lists import print_list
from evenhand_service.cli.options import AsJson, Brief, Limit, OfDataset, Report, Search, connect
from evenhand_service.cli.text import print_json, tell

if TYPE_CHECKING:
    from evenhand.client import Client

commands = typer.Typer(help="List, show, wait for, cancel, retry, delete.", no_args_is_help=True)

JobId = Annotated[str, typer.Argument(metavar="JOB", help="The job's id.")]


def succeeded(client: "Client", job_id: str) -> Any:
    """The job as JSON, which spares the command the half second that the models take to load."""
    from evenhand.client import jobs

    job = jobs.wait(client.connection, job_id, timeout=math.inf)
    if job["status"] != "succeeded":
        client.wait(job_id)  # which raises what went wrong
    return job


def deliver(
    client: "Client",
    job: Any,
    *,
    gates: Sequence[Gate],
    report: Path | None,
    brief: bool,
    as_json: bool,
) -> None:
    """Print a job and save its report, and only then let a gate end the command."""
    if as_json:
        print_json(job)
    elif job["result"] is None:
        _show_state(job)
    else:
        from evenhand_service.cli.findings import show_finding
        from evenhand_service.cli.terminal import say, show_fields

        finding = _fetch(client, job["id"], "finding")
        show_finding(finding, brief=brief)
        say()
        named = [("Job", job["id"]), ("Title", job.get("title")), ("Dataset", job["dataset"])]
        show_fields([*named, *finding["made"].items()])
    if report:
        client.save_report(job["id"], report)
        tell(f"Wrote {report}.")
    enforce_gates(gates, job["result"])


def _fetch(client: "Client", job_id: str, *part: str) -> Any:
    from evenhand.client.connection import route

    return client.connection.get(route("jobs", job_id, *part))


def _show_state(job: Any) -> None:
    from evenhand_service.cli.terminal import show_fields, when

    ended = job["finished_at"]
    show_fields(
        [
            ("Job", job["id"]),
            ("Title", job.get("title")),
            ("Kind", job["kind"]),
            ("Status", job["status"]),
            ("Progress", "{done:,} of {total:,} units".format_map(job["progress"])),
            ("Dataset", job["dataset"]),
            ("Submitted", when(datetime.fromisoformat(job["created_at"]))),
            ("Ended", ended and when(datetime.fromisoformat(ended))),
            ("Error", job["error"] and job["error"]["detail"]),
        ]
    )


@commands.command("list")
def list_jobs(
    status: Annotated[
        Literal["queued", "running", "succeeded", "failed", "cancelled"] | None,
        typer.Option(help="List only these."),
    ] = None,
    *,
    search: Search = None,
    kind: Annotated[str | None, typer.Option(help="Such as audit.")] = None,
    verdict: Annotated[
        Literal["adverse", "concern", "inconclusive", "clear"] | None,
        typer.Option(help="List only these."),
    ] = None,
    dataset: OfDataset = None,
    plan: Annotated[str | None, typer.Option(help="List those that applied this plan.")] = None,
    limit: Limit = 0,
    as_json: AsJson = False,
) -> None:
    """List the jobs and what they found, newest first."""
    columns = {
        "Job": "{id}",
        "Kind": "{kind}",
        "Status": "{status}",
        "Units": "{progress[done]}/{progress[total]}",
        "Submitted": "{created_at}",
        "Verdict": "{verdict}",
        "Title": "{title}",
        "Topic": "{topic}",
        "Finding": "{headline}",
    }
    wanted = {"status": status, "kind": kind, "verdict": verdict, "dataset": dataset, "plan": plan}
    print_list("jobs", columns, limit=limit, as_json=as_json, q=search, **wanted)


@commands.command()
def show(job: JobId, report: Report = None, brief: Brief = False, as_json: AsJson = False) -> None:
    """Print a job's result, or how far it has come."""
    client = connect()
    deliver(client, _fetch(client, job), gates=(), report=report, brief=brief, as_json=as_json)


@commands.command()
def wait(
    job: JobId,
    fail_on: FailOn = None,
    report: Report = None,
    brief: Brief = False,
    as_json: AsJson = False,
) -> None:
    """Wait for a job, and end as `evenhand run` does."""
    client = connect()
    if fail_on:
        require_gates(fail_on, _fetch(client, job)["spec"])
    ended = succeeded(client, job)
    deliver(client, ended, gates=fail_on or (), report=report, brief=brief, as_json=as_json)


@commands.command()
def cancel(job: JobId) -> None:
    """Stop a job. Its finished units are kept."""
    tell(f"Cancelled {connect().cancel(job).id}.")


@commands.command()
def retry(job: JobId) -> None:
    """Queue a failed or cancelled job again."""
    tell(f"Queued {connect().retry(job).id} again.")


@commands.command()
def delete(jobs: Annotated[list[str], typer.Argument(metavar="JOB...")]) -> None:
    """Remove ended jobs. The plans and datasets that they made stay."""
    client = connect()
    for job in jobs:
        client.delete_job(job)
        tell(f"Deleted {job}.")

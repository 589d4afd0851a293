"""Commands for jobs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from evenhand.errors import InvalidInput, listing
from evenhand_service.cli.lists import print_list
from evenhand_service.cli.options import AsJson, Brief, Limit, Report, connect
from evenhand_service.cli.text import print_json, tell

if TYPE_CHECKING:
    from evenhand.client import Client
    from evenhand.client.results import Job

commands = typer.Typer(help="List, show, wait for, cancel, retry, delete.", no_args_is_help=True)

VERDICT_FOUND = 3

Gate = Literal["adverse", "inconclusive"]
FailOn = Annotated[
    Gate | None, typer.Option(help="Exit with 3 if an audit's verdict is this or worse.")
]
JobId = Annotated[str, typer.Argument(metavar="JOB", help="The job's id.")]


def result_fields(kind: str) -> list[str]:
    from evenhand.analyses import KINDS

    if kind not in KINDS:
        raise InvalidInput(f"kind: must be one of {listing(KINDS, most=len(KINDS))}.")
    return list(KINDS[kind].result.model_fields)


def require_verdict(kind: str) -> None:
    if "verdict" not in result_fields(kind):
        raise InvalidInput(f"--fail-on needs a verdict, and a job of kind {kind} gives none.")


def deliver(
    client: "Client",
    job: "Job",
    *,
    fail_on: Gate | None,
    report: Path | None,
    brief: bool,
    as_json: bool,
) -> None:
    """Print a job and save its report, and only then let its verdict end the command."""
    if as_json:
        print_json(job)
    elif job.result is None:
        _show_state(job)
    else:
        from evenhand_service.cli.findings import show_result

        show_result(job, brief=brief)
    if report:
        client.save_report(job, report)
        tell(f"Wrote {report}.")
    if fail_on:
        verdict = job.result.verdict
        if verdict in ("adverse", fail_on):
            tell(f"Gate failed: the verdict is {verdict}.")
            raise typer.Exit(VERDICT_FOUND)
        doubt = ", which is not the same as clear" if verdict != "clear" else ""
        tell(f"Gate passed: the verdict is {verdict}{doubt}.")


def _show_state(job: "Job") -> None:
    from evenhand_service.cli.terminal import show_fields, when

    show_fields(
        [
            ("Job", job.id),
            ("Kind", job.kind),
            ("Status", job.status),
            ("Progress", f"{job.progress.done:,} of {job.progress.total:,} units"),
            ("Dataset", job.dataset),
            ("Submitted", when(job.created_at)),
            ("Ended", when(job.finished_at)),
            ("Error", job.error and job.error.detail),
        ]
    )


@commands.command("list")
def list_jobs(
    status: Annotated[
        Literal["queued", "running", "succeeded", "failed", "cancelled"] | None,
        typer.Option(help="List only these."),
    ] = None,
    limit: Limit = 0,
    as_json: AsJson = False,
) -> None:
    """List the jobs, newest first."""
    columns = {
        "Job": "{id}",
        "Kind": "{kind}",
        "Status": "{status}",
        "Units": "{progress[done]}/{progress[total]}",
        "Submitted": "{created_at}",
    }
    print_list("jobs", columns, limit=limit, as_json=as_json, status=status)


@commands.command()
def show(job: JobId, report: Report = None, brief: Brief = False, as_json: AsJson = False) -> None:
    """Print a job's result, or how far it has come."""
    client = connect()
    deliver(client, client.job(job), fail_on=None, report=report, brief=brief, as_json=as_json)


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
        require_verdict(client.job(job).kind)
    deliver(client, client.wait(job), fail_on=fail_on, report=report, brief=brief, as_json=as_json)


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

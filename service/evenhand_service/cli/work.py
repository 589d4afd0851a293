"""The two commands that do the work: run a spec, and apply a plan to a file."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import evenhand
from evenhand.errors import Conflict, InvalidInput
from evenhand.words import counted
from evenhand_service.cli.gates import KINDS_WITH, FailOn, enforce_gates, field_of, require_gates
from evenhand_service.cli.jobs import deliver, succeeded
from evenhand_service.cli.options import (
    AsJson,
    Brief,
    Output,
    Report,
    connect,
    reads_a_file,
    tidy_up_on_sigterm,
)
from evenhand_service.cli.plans import save_plan_file
from evenhand_service.cli.text import print_json, tell

if TYPE_CHECKING:
    from evenhand.client import Applied, Transformer

commands = typer.Typer()

# The fields in which a result names the dataset that its job made.
MADE = {
    "dataset": "the rows",
    "runs": "the study's runs",
    "strata": "each stratum's table",
    "tried": "the candidates that were tried",
}


@commands.command()
@reads_a_file
def run(
    spec: Annotated[Path, typer.Argument(metavar="SPEC", help="A JSON file, or - for stdin.")],
    *,
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="The rows to work on.")] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="ID", help="A stored dataset, in place of --data.")
    ] = None,
    local: Annotated[
        bool, typer.Option("--local", help="Run it in this process: no service, nothing stored.")
    ] = False,
    fail_on: FailOn = None,
    report: Report = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Save the dataset that the job makes."),
    ] = None,
    save_plan: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the plan that the job learns.")
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Print the job's id, and do not wait.")
    ] = False,
    brief: Brief = False,
    as_json: AsJson = False,
    reading: Any,
) -> None:
    """Run a spec on a file, and print what it finds.

    Exits with 0, with 1 on any error, or with 3 if --fail-on finds what it names.
    """
    from evenhand.client.files import download_format, report_part, writable_file

    fields = _read_spec(spec) | ({"dataset": dataset} if dataset else {})
    if (data and dataset) or not (data or "dataset" in fields):
        raise InvalidInput("Give either --data FILE or --dataset ID.")
    if local and (detach or not data):
        raise InvalidInput("--local needs --data FILE, and cannot --detach.")
    if detach and (fail_on or report or output or save_plan):
        raise InvalidInput(
            "--detach waits for no result, so no --fail-on, --report, --output or --save-plan."
        )
    kind, gates = fields["kind"], fail_on or ()
    require_gates(gates, fields)
    spared = [path for path in (spec, data) if path]
    for path in filter(None, (report, output, save_plan)):
        spared.append(writable_file(path, sparing=spared))
    if report:
        report_part(report)
    makes_copies = (kind, fields.get("method")) == ("impute", "multiple")
    if output:
        download_format(output)
        if kind in KINDS_WITH["plan"] - KINDS_WITH["tried"] and not makes_copies:
            raise InvalidInput(
                f"A job of kind {kind} learns a plan, and makes no rows. Keep the plan with "
                "--save-plan plan.json, then: evenhand transform plan.json FILE -o OUTPUT."
            )
        field = field_of(kind, *MADE, needed="--output needs a dataset")
        if field == "strata" and not fields.get("given"):
            raise InvalidInput("--output needs a dataset, and an audit without `given` makes none.")
    if save_plan:
        if makes_copies:
            raise InvalidInput("`multiple` makes completed copies and no plan. Save them with -o.")
        field_of(kind, "plan", needed="--save-plan needs a plan")

    if local:
        saves = {"output": output, "save_plan": save_plan, "report": report}
        result = _run_here(fields, data, reading, **saves, brief=brief, as_json=as_json)
        enforce_gates(gates, result)
        _require_saved(result, output=output, save_plan=save_plan)
        return

    from evenhand.client import jobs

    client = connect()
    job = jobs.submit(client.connection, fields, data, reading)
    if detach:
        if as_json:
            print_json(job)
        else:
            typer.echo(job["id"])
        return
    with jobs.cancelled_on_interrupt(client.connection, job["id"]):
        job = succeeded(client, job["id"])
    if data:
        _tell_notes(job.get("reading_notes", ()), data)
    if output and (made := _made_in(job["result"])):
        client.download(job["result"][made], output)
        tell(f"Wrote {output}: {MADE[made]}.")
    if save_plan and job["result"]["plan"]:
        save_plan_file(client.plan(job["result"]["plan"]), save_plan)
    deliver(client, job, gates=gates, report=report, brief=brief, as_json=as_json)
    _require_saved(job["result"], output=output, save_plan=save_plan)


def _made_in(result: Any) -> str | None:
    return next((field for field in MADE if result.get(field)), None)


def _require_saved(result: Any, *, output: Path | None, save_plan: Path | None) -> None:
    """Only the result shows that a job made nothing to save, so this comes after all else."""
    if save_plan and not result["plan"]:
        raise Conflict("The job found no model, so it has no plan to save.")
    if output and not _made_in(result):
        raise Conflict(
            f"{output} was not written. An audit makes a dataset only of strata that are too many "
            "for its tables, which --report FILE.xlsx saves."
        )


def _run_here(
    fields: dict[str, Any],
    data: Path | None,
    reading: Any,
    *,
    output: Path | None,
    save_plan: Path | None,
    report: Path | None,
    brief: bool,
    as_json: bool,
) -> Any:
    """Print and save what was asked for, and return the result as JSON."""
    from evenhand_service.cli.findings import show_finding

    tidy_up_on_sigterm()
    job = evenhand.run(fields, data, **reading)
    _tell_notes(job.reading_notes, data)
    if as_json:
        print_json(job.record())
    else:
        show_finding(job.finding.model_dump(), brief=brief)
    result: Any = job.record().result
    if output and (made := _made_in(result)):
        job.save_data(output)
        tell(f"Wrote {output}: {MADE[made]}.")
    if report:
        job.save_report(report)
        tell(f"Wrote {report}.")
    if result.get("plan") and save_plan:
        save_plan_file(job.plan, save_plan)
    elif result.get("plan"):
        tell("The plan was not kept. --save-plan FILE keeps it.")
    return result


def _tell_notes(notes: Sequence[str], file: Path | None) -> None:
    for note in notes:
        tell(f"In reading {file}: {note}")


def read_json(path: Path) -> Any:
    is_piped = str(path) == "-"
    text = sys.stdin.buffer.read() if is_piped else path.read_bytes()
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except ValueError as error:
        name = "on standard input" if is_piped else path
        raise InvalidInput(f"The spec {name} is not valid JSON: {error}.") from None


def _read_spec(path: Path) -> dict[str, Any]:
    fields = read_json(path)
    if not isinstance(fields, dict) or not isinstance(fields.get("kind"), str):
        raise InvalidInput('A spec must be an object with a `kind`, such as "audit".')
    return fields


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"it gives {name!r} twice")
        fields[name] = value
    return fields


@commands.command()
@reads_a_file
def transform(
    plan: Annotated[
        str, typer.Argument(metavar="PLAN", help="A name, name@version, id or exported file.")
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The rows to transform.")],
    *,
    output: Output,
    on_unknown: Annotated[
        str,
        typer.Option(metavar="fail|keep", help="For rows with a group the plan has not seen."),
    ] = "fail",
    seed: Annotated[int | None, typer.Option(help="By default a fresh one.")] = None,
    monitor: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also send the transformed rows to it.")
    ] = None,
    fail_on: FailOn = None,
    as_json: AsJson = False,
    reading: Any,
) -> None:
    """Apply a plan to a file. An exported plan needs no server.

    Exits with 0, with 1 on any error, or with 3 if --fail-on drift finds any.
    """
    require_gates(gates := fail_on or (), {"kind": "transform"})
    transformer, name = _find_plan(plan, output)
    options = {"on_unknown": on_unknown, "seed": seed, "monitor": monitor, **reading}
    applied = transformer.transform_file(file, output, **options)
    if as_json:
        print_json({"plan": name, "output": str(output), **asdict(applied)})
    else:
        _describe(applied, plan=name, file=file, output=output)
    if applied.rows_kept:
        some = "any" if applied.rows_kept == applied.rows else f"{applied.rows_kept:,}"
        tell(
            f"Warning: the plan was not applied to {some} of the {counted(applied.rows, 'row')}. "
            "A transform job gives the causes."
        )
    if applied.drift == "detected" or not as_json:
        tell(applied.describe_drift())
    reason = applied.describe_drift() if applied.drift == "unchecked" else None
    enforce_gates(gates, {"drift": {"detected": applied.drift == "detected", "reason": reason}})


def _find_plan(reference: str, output: Path) -> "tuple[Transformer, str]":
    from evenhand.client import load_plan
    from evenhand.client.files import writable_file

    path = Path(reference)
    if path.is_file() or path.suffix.lower() == ".json" or path.name != reference:
        tidy_up_on_sigterm()
        writable_file(output, sparing=[path])
        return load_plan(path), reference
    stored = connect().plan(reference)
    return stored, stored.reference


def _describe(applied: "Applied", *, plan: str, file: Path, output: Path) -> None:
    _tell_notes(applied.notes, file)
    tell(f"Wrote {output} with the plan {plan} and the seed {applied.seed}.")
    tell(f"Rows that the plan could not handle, kept as they came: {applied.rows_kept:,}.")
    tell(f"Values beyond the range that it was fitted on: {applied.out_of_range:,}.")
    if applied.unknown_group:
        tell(f"Rows decided with no known group, outside its rule: {applied.unknown_group:,}.")

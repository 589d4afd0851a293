"""The two commands that do the work: run a spec, and apply a plan to a file."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evenhand.errors import InvalidInput
from evenhand_service.cli.jobs import FailOn, deliver, require_verdict, result_fields
from evenhand_service.cli.options import (
    AsJson,
    Brief,
    Output,
    Report,
    connect,
    reads_a_file,
    tidy_up_on_sigterm,
)
from evenhand_service.cli.text import print_json, tell

if TYPE_CHECKING:
    from evenhand.client import Applied, Transformer

commands = typer.Typer()

_MADE_DATASETS = ("dataset", "runs")


@commands.command()
@reads_a_file
def run(
    spec: Annotated[Path, typer.Argument(metavar="SPEC", help="A JSON file, or - for stdin.")],
    *,
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="The file to upload.")] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="ID", help="A stored dataset, in place of --data.")
    ] = None,
    fail_on: FailOn = None,
    report: Report = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Save the dataset that the job makes."),
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Print the job's id, and do not wait.")
    ] = False,
    brief: Brief = False,
    as_json: AsJson = False,
    reading: Any,
) -> None:
    """Run a spec on a file, and print what it finds.

    Exits with 0, with 1 on any error, or with 3 if --fail-on finds its verdict.
    """
    from evenhand.client.files import download_format, report_part, writable_file

    fields = _read_spec(spec) | ({"dataset": dataset} if dataset else {})
    if (data and dataset) or not (data or "dataset" in fields):
        raise InvalidInput("Give either --data FILE or --dataset ID.")
    if detach and (fail_on or report or output):
        raise InvalidInput("--detach waits for no result, so no --fail-on, --report or --output.")
    if fail_on:
        require_verdict(fields["kind"])
    inputs = [path for path in (spec, data) if path]
    if report:
        inputs.append(writable_file(report, sparing=inputs))
        report_part(report)
    if output:
        download_format(writable_file(output, sparing=inputs))
        made = _made_dataset(fields["kind"])

    client = connect()
    if detach:
        job = client.submit(fields, data, **reading)
        if as_json:
            print_json(job)
        else:
            typer.echo(job.id)
        return
    job = client.run(fields, data, **reading)
    for note in client.dataset(job.dataset).notes if data else ():
        tell(f"In reading {data}: {note}")
    if output:
        client.download(getattr(job.result, made), output)
        tell(f"Wrote {output}.")
    deliver(client, job, fail_on=fail_on, report=report, brief=brief, as_json=as_json)


def _read_spec(path: Path) -> dict[str, Any]:
    text = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    try:
        fields = json.loads(text, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise InvalidInput(f"The spec {path} is not valid JSON: {error}.") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("kind"), str):
        raise InvalidInput(f'The spec {path} must be an object with a `kind`, such as "audit".')
    return fields


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"it gives {name!r} twice")
        fields[name] = value
    return fields


def _made_dataset(kind: str) -> str:
    """The field of the kind's result that names the dataset which it makes."""
    for field in _MADE_DATASETS:
        if field in result_fields(kind):
            return field
    raise InvalidInput(f"A job of kind {kind} makes no dataset for --output to save.")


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
    as_json: AsJson = False,
    reading: Any,
) -> None:
    """Apply a plan to a file. An exported plan needs no server."""
    transformer, name = _find_plan(plan, output)
    options = {"on_unknown": on_unknown, "seed": seed, **reading}
    applied = transformer.transform_file(file, output, **options)
    if as_json:
        print_json({"plan": name, "output": str(output), **asdict(applied)})
    else:
        _describe(applied, plan=name, file=file, output=output)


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
    for note in applied.notes:
        tell(f"In reading {file}: {note}")
    tell(f"Wrote {output} with the plan {plan} and the seed {applied.seed}.")
    tell(f"Rows that the plan could not handle, kept as they came: {applied.rows_kept:,}.")
    tell(f"Values beyond the range that it was fitted on: {applied.out_of_range:,}.")

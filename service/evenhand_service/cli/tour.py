"""What `evenhand demo` does and says."""

from pathlib import Path
from typing import Any

import polars as pl
from rich.text import Text

from evenhand.analyses import KINDS
from evenhand.client import Client
from evenhand.client.results import Job
from evenhand.reports.written import write_finding
from evenhand.samples import SCREENING_MONITOR, hiring, screening
from evenhand_service.cli.findings import show_headline
from evenhand_service.cli.monitors import JUDGING_SECONDS, fetch
from evenhand_service.cli.terminal import say, show_fields, show_table

RESEARCH_ROWS = 5_000
ARCHIVE_ROWS = 20_000
STUDY_ROWS = 2_000
NUMBERS = ("experience", "hours")


def tour(client: Client, folder: Path) -> None:
    say("Evenhand on made-up hiring data. Nobody in it is real.", "bold")
    say("The first run takes longer, since it compiles its numerical code.")
    research, archive = hiring(RESEARCH_ROWS, seed=0), hiring(ARCHIVE_ROWS, seed=1)
    research_set, archive_set = client.upload(research), client.upload(archive)
    plan = client.submit(_example("repair"), research_set)
    # The second slot works on these in the meantime.
    audit = client.submit(_example("audit"), archive_set)
    study = client.submit(_example("missingness_study"), research.head(STUDY_ROWS))
    monitor = client.create_monitor(SCREENING_MONITOR)
    client.send_rows(monitor, screening())

    _step(f"1. Learn from {RESEARCH_ROWS:,} applicants how to remove sex from three features")
    plan = client.wait(plan)
    _show_finding(plan, paragraphs=0)

    _step(f"2. Repair an archive of {ARCHIVE_ROWS:,} others with the stored plan")
    repair = client.run({"kind": "transform", "plan": plan.result.plan}, archive_set)
    _show_before_and_after(archive, repair.data)
    _show_finding(repair)

    _step("3. Audit who the archive's screening model shortlists, by race and sex")
    _show_finding(client.wait(audit))

    _step("4. Study what missing values, and their treatment, do to fairness")
    _show_finding(client.wait(study))

    _step("5. Monitor 90 days of a live model, which began to harm women 25 days ago")
    judged = client.monitor(monitor, wait=JUDGING_SECONDS)
    show_headline(fetch(client, judged.id, "finding"), paragraphs=2)

    _step("Open these reports in a browser")
    for name, job in {"repair": plan, "archive": repair, "audit": audit, "study": study}.items():
        path = folder / f"{name}.html"
        client.save_report(job, path)
        show_fields([("", path.absolute())])
    client.save_monitor_report(monitor, path := folder / "monitor.html")
    show_fields([("", path.absolute())])
    say()
    say("For your own data, start `evenhand serve` and open the link that it prints.")


def _example(kind: str) -> dict[str, Any]:
    return {"kind": kind, **KINDS[kind].example}


def _step(title: str) -> None:
    say()
    say(title, "bold underline")


def _show_finding(job: Job, *, paragraphs: int = 2) -> None:
    show_headline(write_finding(job.record()).model_dump(), paragraphs=paragraphs)


def _show_before_and_after(before: pl.DataFrame, after: pl.DataFrame) -> None:
    figures = {f"Mean {name}": pl.col(name).mean() for name in NUMBERS}
    figures["In engineering, %"] = 100 * (pl.col("department") == "engineering").mean()
    stages = {"before": before, "after": after}
    columns = {
        f"{people} {stage}": frame.filter(pl.col("sex") == sex).select(**figures).row(0)
        for stage, frame in stages.items()
        for people, sex in (("Women", "female"), ("Men", "male"))
    }
    rows = [
        [Text(name), *(Text(f"{value:.1f}") for value in values)]
        for name, *values in zip(figures, *columns.values(), strict=True)
    ]
    show_table(["", *columns], rows, [False, *(True for _ in columns)])
    say("The plan repairs within each level of `degree`, which it treats as a legitimate factor.")

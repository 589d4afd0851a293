"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evenhand.resources import JobSummary


def is_watched() -> bool:
    """Whether a person is looking, at a terminal or a notebook."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(label: str, *, total: int | None, shown: bool) -> Iterator[Callable[..., None]]:
    """Yields `update(completed=..., total=..., note=...)`."""
    if not shown:
        yield lambda **_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        # A notebook redraws one line as a terminal does, and then needs no widgets.
        console=Console(file=sys.stderr, force_terminal=True, force_jupyter=False),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        yield partial(bar.update, bar.add_task(label, total=total, note=""))


def describe_progress(job: "JobSummary") -> dict[str, Any]:
    """The arguments of `update`. The bar of a job with a single unit only pulses."""
    progress = job.progress
    left = progress.seconds_left
    return {
        "description": f"{job.status.capitalize()}: {job.kind}",
        "completed": progress.done,
        "total": progress.total if progress.total > 1 else None,
        "note": "" if left is None else f"about {timedelta(seconds=round(left))} left",
    }

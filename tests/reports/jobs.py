"""Finished jobs, run in this process."""

import tempfile
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from evenhand.analyses import KINDS
from evenhand.analyses.kind import run_locally
from evenhand.analyses.outputs import Outputs
from evenhand.resources import Job, Progress
from evenhand.samples import SAMPLES, hiring
from evenhand.tables import Table
from evenhand.version import VERSION

WHEN = datetime(2026, 3, 9, 12, 30, tzinfo=UTC)


def finished(spec, frame, *, then=None):
    """The job for a spec or, with a batch as `then`, the job that applies its plan to that."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = Outputs(Path(folder))
        job = _run(spec, frame, outputs)
        if then is None:
            return job
        (plan,) = outputs.plans.values()
        transform = {"kind": "transform", "plan": spec.get("name", "plan"), "on_unknown": "keep"}
        return _run(transform, then, outputs, plan)


def _run(spec, frame, outputs, plan=None):
    kind, table = KINDS[spec["kind"]], Table(pl.DataFrame(frame))
    result = run_locally(kind, spec, table, outputs, plan=plan)
    return Job(
        id="job_example",
        kind=kind.name,
        status="succeeded",
        progress=Progress(done=1, total=1),
        error=None,
        dataset="data_example",
        dataset_sha256="5e" * 32,
        plan=None,
        version=VERSION,
        created_at=WHEN,
        started_at=WHEN,
        finished_at=WHEN,
        spec=kind.parse({**spec, "dataset": "data_example"}).model_dump(mode="json"),
        result=result.model_dump(mode="json"),
    )


def example_on(name, change=lambda frame: frame, **fields):
    """A kind's example, with its sample data changed and some fields replaced."""
    if name == "transform":
        spec = {**KINDS["repair"].example, **fields}
        return finished(spec, change(hiring()), then=change(hiring(seed=1)))
    kind = KINDS[name]
    return finished({**kind.example, **fields}, change(SAMPLES[kind.sample]()))


example = cache(example_on)

AWKWARD = [
    "<script>alert(1)</script>",
    "$x^2$",
    "=1+1",
    "_x",
    "汉族",
    'a "quoted" & {{ braced }} name',
    "Native Hawaiian or Other Pacific Islander (Not Hispanic or Latino)",
    "W" * 70,
]


def with_groups(names):
    """Deals the rows out among the names, in the column `group`. The first names get the most."""

    def change(frame):
        weights = np.linspace(2, 1, len(names))
        dealt = np.random.default_rng(7).choice(names, frame.height, p=weights / weights.sum())
        return frame.with_columns(group=dealt)

    return change


def example_by(name, names, **fields):
    """A kind's example, with these groups as its sensitive attribute."""
    sensitive = [{"column": "group", "reference": names[0]}]
    return example_on(name, with_groups(names), **{"sensitive": sensitive, **fields})

"""Streams a dataset through a plan, keeping only a sample of the rows for the evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.analyses.kind import Task
from evenhand.analyses.outputs import unchanged
from evenhand.analyses.repair.evidence import evidence_notes, evidence_rows, measure
from evenhand.analyses.transform.drift import drift_notes, is_research_set, measure_drift
from evenhand.analyses.transform.result import TransformResult
from evenhand.analyses.transform.spec import TransformSpec
from evenhand.errors import InvalidInput
from evenhand.plans.plan import Plan
from evenhand.plans.repair import RepairPlan
from evenhand.tables import Table

FEW_ROWS = 100


@dataclass
class Stream:
    """One pass over the rows, and what it met."""

    task: Task[TransformSpec]
    plan: Plan
    sampled: NDArray[np.int64]  # rising places among the rows
    columns: list[str] = field(default_factory=list)
    rows_kept: int = 0
    out_of_range: int = 0
    before: list[pl.DataFrame] = field(default_factory=list)
    after: list[pl.DataFrame] = field(default_factory=list)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        spec, table = self.task.spec, self.task.table
        inputs = [table.name(column) for column in self.plan.inputs]
        start = 0
        for batch in table.batches():
            try:
                done = self.plan.transform(batch, seed=spec.seed, on_unknown=spec.on_unknown)
            except InvalidInput as error:
                if batch.height == table.height:
                    raise
                first, last = batch.row_numbers[[0, -1]] + 1
                raise InvalidInput(f"In rows {first:,} to {last:,}: {error}") from None
            self.columns = [column.name for column in done.columns]
            self.rows_kept += done.rows_kept
            self.out_of_range += done.out_of_range
            frame = done.onto(batch)
            low, high = np.searchsorted(self.sampled, [start, start + batch.height])
            if low < high:
                places = self.sampled[low:high] - start
                self.before.append(_copied(batch.frame().select(inputs)[places]))
                self.after.append(_copied(frame.select(self.columns)[places]))
            start += batch.height
            yield frame


def transform(task: Task[TransformSpec]) -> TransformResult:
    spec, table, plan = task.spec, task.table, task.plan
    if plan is None:
        raise InvalidInput(f"There is no plan {spec.plan!r}.")
    wanted = evidence_rows(len(plan.features)) if isinstance(plan, RepairPlan) else 0
    sampled = task.random().choice(table.height, min(table.height, wanted), replace=False)
    stream = Stream(task, plan, np.sort(sampled))
    frames = iter(stream)
    first = next(frames)  # which shows the columns that the plan changes
    dataset = task.outputs.rows(
        chain([first], frames),
        name="transformed",
        notation=table.notation,
        known=unchanged(table, stream.columns),
    )
    result = TransformResult(
        rows=table.rows,
        dataset=dataset,
        plan_type=plan.type,
        columns=stream.columns,
        rows_kept=stream.rows_kept,
        out_of_range=stream.out_of_range,
        notes=[*plan.notes, *_stream_notes(stream)],
    )
    if isinstance(plan, RepairPlan):
        _add_evidence(result, plan, stream)
    return result


def _add_evidence(result: TransformResult, plan: RepairPlan, stream: Stream) -> None:
    spec, table = stream.task.spec, stream.task.table
    sample, known = plan.read(Table(pl.concat(stream.before), table.notation), keep_unseen=True)
    sample = sample.take(known)
    after = Table(pl.concat(stream.after), table.notation)
    repaired = [feature.read(after, keep_unseen=True)[known] for feature in plan.features]
    result.evidence = measure(
        plan.features,
        plan.groups.groups,
        plan.strata.groups,
        sample,
        repaired,
        seed=spec.seed,
        confidence=spec.confidence,
    )
    unknown = stream.rows_kept / table.height
    result.drift = measure_drift(plan, sample, unknown=unknown, confidence=spec.confidence)
    result.notes += drift_notes(result.drift) + evidence_notes(
        result.evidence, strength=plan.strength
    )
    if is_research_set(plan, sample):
        result.notes.append(
            "These are the rows that the plan was fitted to, so this evidence flatters it. Rely on "
            "the evidence of the `repair` job, which was measured on held-out rows."
        )
    if plan.id_column is None and table.height < FEW_ROWS:
        result.notes.append(
            "The plan has no `id_column`, so draws follow the seed and the row's number. Give each "
            "small batch a `seed` of its own, or they all get the same draws."
        )


def _stream_notes(stream: Stream) -> list[str]:
    notes = []
    if stream.rows_kept:
        notes.append(
            f"Rows that the plan could not handle were passed through as they came: "
            f"{stream.rows_kept:,}. Each has a group, stratum or category that it has not seen."
        )
    if stream.out_of_range:
        notes.append(
            f"Values beyond the range that the plan was fitted on: {stream.out_of_range:,}."
        )
    return notes


def _copied(frame: pl.DataFrame) -> pl.DataFrame:
    """Gathered text still points into its whole batch, and would keep that in memory."""
    return pl.read_ipc(frame.write_ipc(None).getvalue())

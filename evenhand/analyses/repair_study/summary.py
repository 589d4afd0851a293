"""From the trials' figures to the study's cells, at the end or while it still runs."""

from collections.abc import Sequence
from itertools import chain, product, takewhile
from statistics import median
from typing import Any

import numpy as np
import polars as pl

from evenhand.analyses.kind import Task
from evenhand.analyses.repair.evidence import TOO_FEW
from evenhand.analyses.repair_study.result import (
    CHANCE,
    Change,
    FeatureChange,
    RepairCell,
    RepairStudyResult,
    RepairTiming,
    SetEvidence,
    Setting,
    recoverability_effect,
)
from evenhand.analyses.repair_study.spec import RepairStudySpec
from evenhand.analyses.repair_study.units import Figures, Pair, Part
from evenhand.analyses.result import Estimate
from evenhand.analyses.study import spread, study_notes, whole_repetitions


def summarise(task: Task[RepairStudySpec], parts: list[Part]) -> RepairStudyResult:
    rows = [_run_row(task.spec, part) for part in parts]
    frame = pl.DataFrame(rows, infer_schema_length=None)
    frame = frame.with_columns(pl.col(pl.Null).cast(pl.Float64))
    return _result(task, parts, task.outputs.composed(frame, name="repair study runs"))


def preview(task: Task[RepairStudySpec], parts: list[Part]) -> RepairStudyResult:
    trials = len(task.spec.research_sizes) * len(task.spec.supports)
    return _result(task, list(chain(*whole_repetitions(parts, trials))), None)


def _result(task: Task[RepairStudySpec], parts: list[Part], runs: str | None) -> RepairStudyResult:
    spec, repetitions = task.spec, len({part.repetition for part in parts})
    cells, timings = [], []
    for key in product(spec.research_sizes, spec.supports):
        trials = [part for part in parts if (part.research_size, part.supports) == key]
        setting = _setting(spec, trials[0])
        research = _evidence(spec, [part.research for part in trials])
        archive = _evidence(spec, [part.archive for part in trials])
        effect = recoverability_effect(archive.recoverability, repetitions)
        before, after = np.array([part.archive.recoverability for part in trials], np.float64).T
        cells.append(
            RepairCell(
                **setting,
                research=research,
                archive=archive,
                effect=effect,
                helps=effect == "gain",
                splits_worse=np.count_nonzero(after > np.maximum(before, CHANCE)),
                splits_worse_for_some=sum(part.archive.worse_for_some for part in trials),
                splits_unchanged=sum(part.is_identity for part in trials),
            )
        )
        fit, transform = map(median, zip(*(part.timings for part in trials), strict=True))
        timings.append(RepairTiming(**setting, fit_seconds=fit, transform_seconds=transform))

    sizes = sorted({cell.research_size for cell in cells})
    helpful = {cell.research_size for cell in cells if cell.helps}
    smallest = min(takewhile(helpful.__contains__, reversed(sizes)), default=None)
    return RepairStudyResult(
        rows=task.table.rows,
        repetitions=repetitions,
        cells=cells,
        best=[best for size in sizes if (best := _best(cells, size))],
        smallest_helpful_size=smallest,
        reason=None if smallest else _reason(cells, repetitions),
        timings=timings,
        runs=runs,
        notes=[
            *study_notes(repetitions, spec.repetitions),
            "A group that a research set lacks is left as it is, which counts against that size.",
            "A study measures every fit, even one that a repair would refuse for doing harm.",
        ],
    )


def _reason(cells: list[RepairCell], repetitions: int) -> str:
    size = max(cell.research_size for cell in cells)
    largest = [cell for cell in cells if cell.research_size == size]
    if all(cell.archive.recoverability.after.value is None for cell in largest):
        return f"At the largest size, recoverability is undefined. {TOO_FEW}"
    if all(cell.splits_unchanged == repetitions for cell in largest):
        return "At the largest size, the groups differ only by chance, so nothing is repaired."
    if repetitions == 1:
        return "One repetition cannot tell a change in recoverability from noise."
    if any(cell.effect == "harm" for cell in largest):
        return "At the largest size, the repair does harm: it makes the group easier to tell."
    return "At the largest size, the repair shows no clear gain or harm."


def _setting(spec: RepairStudySpec, part: Part) -> dict[str, Any]:
    supports = part.supports if spec.method == "grid" else None
    return {"research_size": part.research_rows, "supports": supports}


def _best(cells: list[RepairCell], size: int) -> Setting | None:
    measured = [
        (value, place)
        for place, cell in enumerate(cells)
        if cell.research_size == size
        and (value := cell.archive.recoverability.after.value) is not None
    ]
    if not measured:
        return None
    return Setting(research_size=size, supports=cells[min(measured)[1]].supports)


def _evidence(spec: RepairStudySpec, runs: list[Figures]) -> SetEvidence:
    def mean(values: Sequence[float | None], least: float = 0) -> Estimate:
        summary = spread(np.array(values, dtype=np.float64)[:, None], spec.confidence)
        return summary.estimate((0,), undefined=TOO_FEW, least=least)

    def change(pairs: list[Pair]) -> Change:
        before, after = np.array(pairs, dtype=np.float64).T
        return Change(
            before=mean(before), after=mean(after), difference=mean(after - before, -np.inf)
        )

    return SetEvidence(
        recoverability=change([run.recoverability for run in runs]),
        features=[
            FeatureChange(
                column=column,
                kld=change([run.features[place].kld for run in runs]),
                distance=change([run.features[place].distance for run in runs]),
                damage=mean([run.features[place].damage for run in runs]),
            )
            for place, column in enumerate(spec.features)
        ],
    )


def _run_row(spec: RepairStudySpec, part: Part) -> dict[str, Any]:
    row = {"repetition": part.repetition, **_setting(spec, part)}
    if spec.method == "grid" and "auto" in spec.supports:
        row["supports"] = str(part.supports)
    for name, figures in (("research", part.research), ("archive", part.archive)):
        pairs = {f"{name}.recoverability": figures.recoverability}
        for column, feature in zip(spec.features, figures.features, strict=True):
            pairs[f"{name}.{column}.kld"] = feature.kld
            pairs[f"{name}.{column}.distance"] = feature.distance
            row[f"{name}.{column}.damage"] = feature.damage
        for key, (before, after) in pairs.items():
            row[f"{key}.before"], row[f"{key}.after"] = before, after
    return row

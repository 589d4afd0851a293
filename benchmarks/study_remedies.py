"""Whether fair fills and each mitigation help when half the rows have MAR holes.

Each figure is the mean change in the parity gap on imputed test rows, against ordinary fills by
regression with no mitigation. Its 95% interval is Nadeau and Bengio's, which allows for the luck of
who is in the data. The first figures are of Adult's own holes, against dropping their rows.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import polars as pl
from scipy import stats
from threadpoolctl import threadpool_limits

import evenhand
from benchmarks.harness import Figure, public_data
from tests.study.public import thesis_study

REPETITIONS = {"adult": 10, "compas": 30, "german": 30}
MODELS = {"models": ["logistic", "boosting"], "boosting": {"shrinkages": [0.2]}}
MADE = MODELS | {"mechanisms": ["mar"], "treatments": ["regression"]}
DESIGNS: dict[str, dict[str, Any]] = {
    "fairness": MADE | {"fairness": [0, 0.5, 1]},
    "mitigation": MADE
    | {"mitigations": ["none", "reweigh", "massage", "repair", "thresholds", "alternatives"]},
    "treatment": {
        "mechanisms": ["observed"],
        "columns": None,
        "treatments": ["mode", "indicator", "regression"],
        "models": ["logistic"],
    },
}


def measure() -> Iterator[Figure]:
    public_data()
    studies = [(name, factor) for name in REPETITIONS for factor in ("mitigation", "fairness")]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for figures in pool.map(compare, *zip(("adult", "treatment"), *studies, strict=True)):
            yield from figures


def compare(name: str, factor: str) -> list[Figure]:
    """Each level of the factor against its first."""
    threadpool_limits(1)
    frame, spec = thesis_study(public_data(), name)
    job = evenhand.run(spec | DESIGNS[factor] | {"repetitions": REPETITIONS[name]}, frame)
    runs = job.data.filter(test_set="imputed").with_columns(
        gap=pl.col("demographic_parity_difference").abs(),
        tpr_gap=pl.col("equal_opportunity_difference").abs(),
    )
    errors = {each.fairness: each.msie.value for each in job.result.fairness_costs}
    figures = []
    for (model,), own in runs.group_by("model", maintain_order=True):
        plain, *others = own.partition_by(factor)
        for other in others:
            level = other[factor][0]
            gap, reach = _change(plain, other, "gap")
            verdict = "no clear change" if abs(gap) <= reach else "narrower" if gap < 0 else "wider"
            accuracy, its_reach = _change(plain, other, "accuracy")
            note = (
                f"±{reach:.1f}, {verdict}, from {100 * plain['gap'].mean():.1f}; accuracy "
                f"{accuracy:+.2f} ±{its_reach:.2f} from {100 * plain['accuracy'].mean():.1f}; "
                f"gap in true positive rates {_change(plain, other, 'tpr_gap')[0]:+.1f}"
            )
            if errors:
                note += f"; imputation error {errors[0]:.2f} to {errors[level]:.2f}"
            figures.append(Figure(f"{name}, {model}, {factor} {level}", gap, "pts", note=note))
    return figures


def _change(plain: pl.DataFrame, other: pl.DataFrame, metric: str) -> tuple[float, float]:
    """In points, with half its interval. A test set is half the size of its training set."""
    changes = 100 * (other[metric] - plain[metric]).to_numpy()
    error = changes.std(ddof=1) * math.sqrt(1 / len(changes) + 1 / 2)
    return changes.mean(), stats.t.ppf(0.975, len(changes) - 1) * error

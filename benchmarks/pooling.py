"""Audits of completed copies: how often their intervals cover, beside those of one imputation.

In made-up data, about 40% of one column is missing at random. The gap to cover is the complete
data's in the population, from two million rows. That of the sample itself is easier to cover.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

import evenhand
from benchmarks.harness import Figure
from tests.missing.copies import CHOSEN, SENSITIVE, applicants, audit, copies, holed, women

RUNS, ROWS = 300, 600
# The column with holes, the model's features, the audit's fields, and the gap.
CASES = {
    "Selection rate, holes in the outcome": (
        "hired",
        ["test", "chosen"],
        {},
        lambda result: women(result).metrics["selection_rate"].difference,
    ),
    "Precision, holes in the outcome": (
        "hired",
        ["test", "chosen"],
        {"prediction": CHOSEN},
        lambda result: women(result).metrics["ppv"].difference,
    ),
    "Mean score, holes in the score": (
        "rating",
        ["test", "rating"],
        {"score": {"column": "rating", "favorable": "high"}},
        lambda result: women(result).metrics["mean_score"].difference,
    ),
    "Within strata, holes in the outcome": (
        "hired",
        ["test", "chosen"],
        {"given": ["chosen"]},
        lambda result: result.attributes[0].conditional_parity.groups[0].within,
    ),
}


def coverage(cases: dict, runs: int) -> dict[str, np.ndarray]:
    """The share of runs that cover, when pooled, in one copy, and after a regression plan.

    Rows are the population's gap and the complete sample's.
    """
    population = applicants(2_000_000, seed=10**6)
    truths = {name: gap(audit(population, **how)).value for name, (_, _, how, gap) in cases.items()}
    covered = {name: np.zeros((2, 3)) for name in cases}
    for seed in range(runs):
        complete, completed = applicants(ROWS, seed), {}
        for name, (column, features, how, gap) in cases.items():
            if column not in completed:
                completed[column] = _completed(holed(complete, column, seed), features, seed)
            wanted = np.array([[truths[name]], [gap(audit(complete, **how)).value]])
            found = [gap(audit(data, **how)) for data in completed[column]]
            low, high = np.transpose([(each.low, each.high) for each in found])
            covered[name] += (low <= wanted) & (wanted <= high)
    return {name: hits / runs for name, hits in covered.items()}


def _completed(frame: pl.DataFrame, features: list[str], seed: int) -> list[pl.DataFrame]:
    stacked = copies(frame, features, seed=seed).data
    plan = evenhand.impute(
        frame, features=[*features, "hired"], sensitive=SENSITIVE, method="regression"
    ).plan
    return [stacked, stacked.head(frame.height), plan.transform(frame)]


def measure() -> Iterator[Figure]:
    for name, (of_population, of_sample) in coverage(CASES, RUNS).items():
        pooled, one, plan = 100 * of_population
        note = f"{100 * of_sample[0]:.1f}% cover the complete sample's own gap; {RUNS} runs"
        yield Figure(f"{name}: pooled intervals that cover", pooled, "%", at_least=93, note=note)
        note = f"After a regression plan: {plan:.1f}%"
        yield Figure("The same in one copy alone", one, "%", at_most=93, note=note)

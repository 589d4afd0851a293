"""Random splits of a sample that keep each group's share of rows and of favorable outcomes."""

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.minimax.sample import Sample


def assign_folds(sample: Sample, folds: int, random: np.random.Generator) -> NDArray[np.int8]:
    """Each row's fold (n,). A group of two rows or more has rows outside every fold."""
    fold = np.empty(len(sample), np.int8)
    fold[_shuffled(sample, random)] = np.resize(np.arange(folds, dtype=np.int8), len(sample))
    return fold


def choose_training(sample: Sample, size: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """Marks (n,) `size` rows, at least one of each group. A larger size adds to a smaller one."""
    turn = np.empty(len(sample))
    # Steps of the golden ratio spread any number of first turns evenly along the strata.
    turn[_shuffled(sample, random)] = (
        random.random() + np.arange(len(sample)) * 0.5 * (5**0.5 - 1)
    ) % 1
    for span in sample.spans:
        turn[span.start + np.argmin(turn[span])] = -1
    chosen = np.zeros(len(sample), np.bool_)
    chosen[np.argpartition(turn, size - 1)[:size]] = True
    return chosen


def _shuffled(sample: Sample, random: np.random.Generator) -> NDArray[np.intp]:
    """The rows by group, then by outcome, then at random."""
    return np.concatenate(
        [
            span.start + random.permutation(np.flatnonzero(sample.favorable[span] == outcome))
            for span in sample.spans
            for outcome in (False, True)
        ]
    )

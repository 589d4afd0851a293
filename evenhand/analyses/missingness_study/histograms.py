"""Bins in which to show a holed column before and after its treatment."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from evenhand.analyses.missingness_study.sample import Sample
from evenhand.methods.arrays import Floats
from evenhand.methods.binning import commonest, equal_width_edges
from evenhand.tables import value_key

MAX_BINS = 20


class Histogram:
    """From all rows, so that every repetition has the same bins. No model sees them."""

    def __init__(self, sample: Sample, column: int) -> None:
        self._categories = sample.categories[column]
        values = sample.values[:, column]
        self._values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        self._shown = commonest(counts, MAX_BINS - (len(counts) > MAX_BINS))
        self.edges: list[float] | None = None
        """The ends of the ranges, for a number with many values."""
        if len(counts) > MAX_BINS and not self._categories:
            whole = bool((self._values == np.rint(self._values)).all())
            low, high = self._values[[0, -1]]
            self.edges = equal_width_edges(low, high, MAX_BINS, whole=whole).tolist()

    def counts(self, values: Floats) -> list[int]:
        """A filled number that is none of a few values counts as the nearest."""
        values = values[~np.isnan(values)]
        if self.edges:
            places = np.searchsorted(self.edges[1:-1], values, side="right")
            return [*map(int, np.bincount(places, minlength=len(self.edges) - 1))]
        places = np.searchsorted((self._values[1:] + self._values[:-1]) / 2, values, side="right")
        shown: list[int] = np.bincount(places, minlength=len(self._values))[self._shown].tolist()
        return shown + [len(values) - sum(shown)] * (len(shown) < len(self._values))

    def names(self, spell_date: Callable[[float], str] | None) -> list[str]:
        if self.edges:
            ends = map(spell_date or "{:.7g}".format, self.edges)
            return [f"{low} to {high}" for low, high in pairwise(ends)]
        if not self._categories:
            return [(spell_date or value_key)(value) for value in self._values.tolist()]
        others = len(self._values) - len(self._shown)
        rest = [f"({others:,} others)"] if others else []
        return [*(self._categories[code] for code in self._shown), *rest]

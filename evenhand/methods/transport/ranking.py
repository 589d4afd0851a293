"""Ranges of each row's rank, within its own cell, by a score of the outcome.

The rank is uniform in every group, so its range says nothing of the group. A repair within the
ranges therefore still hides the group, and keeps who in each group is likelier to do well.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from evenhand.methods.array_fields import ArrayModel, CodeArray, FloatArray, require, require_array
from evenhand.methods.arrays import LARGEST, Codes, Floats
from evenhand.methods.learners.models import Predictor
from evenhand.methods.transport.curves import Curves


class Ranking(ArrayModel):
    score: Predictor
    """The chance of the favorable outcome, from the features as they came."""
    fills: FloatArray  # (features + 1,) what the score reads for a blank, and for the cell's rate
    curves: CodeArray  # (cells,) into `ranks`
    ranks: Curves  # from a score to its rank
    cuts: FloatArray  # (ranges - 1,) rising ranks

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_array("fills", self.fills, len(self.score.columns), -LARGEST, LARGEST)
        require_array("curves", self.curves, len(self.curves), 0, self.ranks.count - 1)
        require_array("cuts", self.cuts, len(self.cuts), 0, 1)
        require(self.score.model.link == "logit", "the score must be a chance")
        return self

    @property
    def ranges(self) -> int:
        return len(self.cuts) + 1

    def cell_ranks(
        self, columns: Sequence[Floats], cells: Codes, keys: NDArray[np.uint64]
    ) -> Floats:
        """(rows,) uniform in each cell, since rows with one score draw their ranks."""
        from evenhand.methods.draws import uniforms  # Numba is slow to import
        from evenhand.methods.transport.kernels import interpolate

        scores = self.score.predict(filled(columns, self.fills))
        return interpolate(self.ranks.lookup, self.curves[cells], scores, uniforms(keys, "rank"))

    def strata(
        self, columns: Sequence[Floats], cells: Codes, strata: Codes, keys: NDArray[np.uint64]
    ) -> Codes:
        """(rows,) the strata of the repair: stratum * `ranges` + the range of the row's rank."""
        ranges = np.searchsorted(self.cuts, self.cell_ranks(columns, cells, keys))
        return (strata * self.ranges + ranges).astype(np.int32)


def filled(columns: Sequence[Floats], fills: Floats) -> Floats:
    values = np.array([*columns, np.full(len(columns[0]), np.nan)]).T
    return np.where(np.isnan(values), fills, values)

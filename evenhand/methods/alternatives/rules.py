"""The rates that a fairness rule makes equal, and the gap between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from evenhand.errors import InvalidInput
from evenhand.methods.arrays import Codes, Flags, Floats

Rule = Literal["demographic_parity", "equal_opportunity", "equalized_odds"]
Family = Literal["logistic", "boosting", "tree"]

MIN_ROWS = 20
"""A rate of fewer rows is mostly noise, which a search would only chase."""
RATE_TOLERANCE = 0.01

_BEHIND: dict[Rule, str] = {
    "demographic_parity": "",
    "equal_opportunity": " with the favorable outcome",
    "equalized_odds": " with each outcome",
}


class Figures(NamedTuple):
    accuracy: float
    gap: float
    selection_rate: float


@dataclass(frozen=True)
class Rates:
    """The m rates that a rule compares. Each is the share selected among a group's rows: all of
    them, those with the favorable outcome, or under equalized odds those with each outcome."""

    cells: Codes
    """(n,) the rate that each row counts in, or m for none."""
    sizes: Codes
    groups: Codes
    sides: Codes
    """All (m,). Rates are compared with those of the same side, 0 or 1."""

    @classmethod
    def of(cls, rule: Rule, groups: Codes, outcome: Flags) -> Self:
        """For groups (n,) coded from 0. One with under `MIN_ROWS` behind a rate is left out."""
        sides = 2 if rule == "equalized_odds" else 1
        count = (int(groups.max()) + 1) * sides
        cells = groups.astype(np.intp) * sides + (outcome if sides == 2 else 0)
        if rule == "equal_opportunity":
            cells[~outcome] = count
        sizes = np.bincount(cells, minlength=count)[:count].reshape(-1, sides)
        large = sizes.min(axis=1) >= MIN_ROWS
        if large.sum() < 2:
            raise InvalidInput(
                f"Fewer than two groups have {MIN_ROWS} rows{_BEHIND[rule]} to search on. Use more "
                "rows, or merge groups with `rest` or `cuts`."
            )
        kept = np.flatnonzero(large.repeat(sides))
        places = np.full(count + 1, len(kept))
        places[kept] = np.arange(len(kept))
        return cls(places[cells], sizes.ravel()[kept], kept // sides, kept % sides)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def comparisons(self) -> list[Flags]:
        """Masks (m,) of the rates that should be equal to each other."""
        return [self.sides == side for side in np.unique(self.sides)]

    def means(self, values: Floats | Flags) -> Floats:
        """(m,) the mean of values (n,) in each rate's rows. Of decisions, the rates themselves."""
        return np.bincount(self.cells, values, len(self) + 1)[:-1] / self.sizes

    def gap(self, rates: Floats) -> Floats:
        """For rates (..., m), the highest less the lowest, on the side where that is larger."""
        return np.asarray(np.max([np.ptp(rates[..., own], axis=-1) for own in self.comparisons], 0))

    def figures(self, decisions: Flags, outcome: Flags) -> Figures:
        gap = float(self.gap(self.means(decisions)))
        return Figures(float(np.mean(decisions == outcome)), gap, float(decisions.mean()))


def cutoff(scores: Floats, share: float) -> float:
    """The t between two scores for which P(score > t) is nearest to `share`. Ties stay together."""
    distinct, counts = np.unique(scores, return_counts=True)
    if len(distinct) == 1:
        return float(distinct[0] + (1 if share < 0.5 else -1))
    place = np.abs(1 - counts.cumsum()[:-1] / len(scores) - share).argmin()
    return float(distinct[place] + distinct[place + 1]) / 2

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
SHRUNK = 0.75
"""A rate or a gap has shrunk once it is under this share of what it was."""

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

    def gap(self, rates: Floats) -> Floats:
        """For rates (..., m), the highest less the lowest, on the side where that is larger."""
        return np.asarray(np.max([np.ptp(rates[..., own], axis=-1) for own in self.comparisons], 0))

    def figures(self, decisions: Flags, outcome: Flags) -> Figures:
        selected = np.bincount(self.cells[np.flatnonzero(decisions)], minlength=len(self) + 1)
        right, gap = np.count_nonzero(decisions == outcome), self.gap(selected[:-1] / self.sizes)
        return Figures(int(right) / len(outcome), float(gap), int(selected.sum()) / len(outcome))


def cutoff(scores: Floats, share: float) -> float:
    """The t between two scores for which P(score > t) is nearest to `share`. Ties stay together."""
    ordered, wanted = np.sort(scores), (1 - share) * len(scores)
    if ordered[0] == ordered[-1]:
        return float(ordered[0] + (1 if share < 0.5 else -1))
    tied = ordered[min(int(wanted), len(scores) - 1)]
    ends = int(ordered.searchsorted(tied)), int(ordered.searchsorted(tied, "right"))
    below = min((end for end in ends if 0 < end < len(scores)), key=lambda end: abs(end - wanted))
    return float(ordered[below - 1] + ordered[below]) / 2

"""The stored form of a repair: one step for each feature, in the order of repair.

A cell is a group within a stratum, numbered stratum * groups + group. A step may depend on the
steps before it, through their *context*: the repaired feature in one of `CONTEXT_BINS` bins.
"""

from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from evenhand.methods.array_fields import ArrayModel, CodeArray, FloatArray, require, require_array
from evenhand.methods.arrays import LARGEST, Codes, Floats
from evenhand.methods.transport.curves import Curves, cumulative
from evenhand.methods.transport.limits import Limit

CONTEXT_BINS = 31
NO_CONTEXT = CONTEXT_BINS - 1
MAX_LEAVES = 31
RANK_BINS = 16
MAX_SLOPE = 1e3


class Trees(ArrayModel):
    """A tree for each stratum, held so that finding a leaf needs no branch.

    For each step that a tree reads, and each bin of its context, a mask has a bit for every leaf
    that a row in that bin can reach. A row's masks have one bit in common: its leaf.
    """

    starts: CodeArray  # (strata + 1,) each tree's first leaf
    steps: CodeArray  # (strata, reads)
    masks: CodeArray  # (strata, reads, CONTEXT_BINS)

    @property
    def leaves(self) -> int:
        return int(self.starts[-1])

    def check(self, *, strata: int, position: int) -> None:
        require_array("starts", self.starts, strata + 1, 0, strata * MAX_LEAVES)
        require(self.starts[0] == 0 and (np.diff(self.starts) > 0).all(), "a tree has no leaf")
        require_array("steps", self.steps, len(self.steps) // strata * strata, 0, position - 1)
        require_array("masks", self.masks, len(self.steps) * CONTEXT_BINS, 1, 2**MAX_LEAVES - 1)


class Copula(ArrayModel):
    """A normal score z, with p those of the parents, becomes `scales` z + `slopes` . p."""

    parents: CodeArray  # earlier numeric steps
    scales: FloatArray  # (cells,)
    slopes: FloatArray  # (cells, parents)


class Warp(ArrayModel):
    """Within each leaf, takes each group's ranks to those of all groups together."""

    trees: Trees
    sources: FloatArray  # (leaves, groups, RANK_BINS) shares
    targets: FloatArray  # (leaves, RANK_BINS) shares

    @cached_property
    def to_uniform(self) -> Floats:
        """(leaves * groups, RANK_BINS + 1)"""
        return cumulative(self.sources.reshape(-1, RANK_BINS))

    @cached_property
    def from_uniform(self) -> Curves:
        edges = np.linspace(0, 1, RANK_BINS + 1)
        return Curves.stack(cumulative(self.targets.reshape(-1, RANK_BINS)), edges)


class NumberStep(ArrayModel):
    """Value to rank by `sources`; `copula`, `warp` and `noise` on ranks; back by `targets`."""

    type: Literal["number"] = "number"
    low: float
    high: float
    rounding: Literal["none", "nearest", "random"]
    """`random` goes up with the chance of the fraction, which keeps the mean."""
    decimals: Annotated[int, Field(ge=0, le=22)] = 0
    """The place that `rounding` rounds to."""
    defines_strata: bool
    """Then a value within `low` and `high` must not be shifted out of its stratum."""
    on_grid: bool
    """Whether a value first moves to one of the two points of its curve that enclose it."""
    curves: CodeArray  # (cells,) into `sources`; -1 where a group had no value
    sources: Curves
    targets: Curves  # one for each stratum
    noise: FloatArray  # (cells,)
    copula: Copula | None = None
    warp: Warp | None = None
    shares: FloatArray | None = None
    """(cells,) the share of the rows that it repairs. Null for all of them."""
    codes: FloatArray | None = None
    """The only values that it takes, if each stands for a level of a category."""

    @property
    def levels(self) -> int:
        return 0

    @cached_property
    def is_identity(self) -> bool:
        return self.shares is not None and not self.shares.any()

    @property
    def unlearned(self) -> Codes:
        """The cells whose group had no value."""
        return np.flatnonzero(self.curves < 0).astype(np.int32)

    @property
    def ticks(self) -> float:
        """How many rounded values there are to a unit, or 0 with no rounding."""
        return 0.0 if self.rounding == "none" else 10.0**self.decimals

    def rounded(self, values: Floats) -> Floats:
        return values.round(self.decimals) if self.ticks else values

    @cached_property
    def ends(self) -> Floats:
        """(cells, 4) a cell's lowest and highest value, and how far each of them moves."""
        curves = np.maximum(self.curves, 0)
        points = np.column_stack([self.sources.starts[curves], self.sources.starts[curves + 1] - 1])
        values = self.sources.x[points]
        ranks = self.sources.y[points].reshape(self.targets.count, -1)
        arrivals = [np.interp(row, *self.targets.curve(u)) for u, row in enumerate(ranks)]
        return np.column_stack([values, np.reshape(arrivals, (-1, 2)) - values])

    def check(self, *, groups: int, strata: int, earlier: "list[Step]") -> None:
        cells = groups * strata
        require(-LARGEST <= self.low <= self.high <= LARGEST, "`low` must not be above `high`")
        require_array("curves", self.curves, cells, -1, self.sources.count - 1)
        require(self.sources.count > 0, "`sources` is empty")
        require(self.targets.count == strata, "`targets` needs a curve for each stratum")
        require_array("sources.y", self.sources.y, len(self.sources.y), 0, 1)
        require_array("targets.x", self.targets.x, len(self.targets.x), 0, 1)
        require_array("targets.y", self.targets.y, len(self.targets.y), self.low, self.high)
        require_array("noise", self.noise, cells, 0, 1)
        if self.shares is not None:
            require_array("shares", self.shares, cells, 0, 1)
        if self.codes is not None:
            require_array("codes", self.codes, max(len(self.codes), 2), self.low, self.high)
        if self.copula:
            parents = self.copula.parents
            require_array("parents", parents, len(parents), 0, len(earlier) - 1)
            require(all(earlier[p].type == "number" for p in parents), "a parent is no number")
            require_array("scales", self.copula.scales, cells, 0, MAX_SLOPE)
            require_array("slopes", self.copula.slopes, cells * len(parents), -MAX_SLOPE, MAX_SLOPE)
        if self.warp:
            self.warp.trees.check(strata=strata, position=len(earlier))
            leaves = self.warp.trees.leaves
            _require_shares("sources", self.warp.sources, leaves * groups, RANK_BINS)
            _require_shares("targets", self.warp.targets, leaves, RANK_BINS)


class CategoryStep(ArrayModel):
    """A row keeps its category with the chance in `stays`, or else draws one from `arrivals`."""

    type: Literal["category"] = "category"
    levels: Annotated[int, Field(ge=1)]
    unlearned: CodeArray  # the cells whose group had no value
    trees: Trees
    stays: FloatArray  # (leaves, groups, levels)
    arrivals: FloatArray  # (leaves, groups, levels) shares

    @cached_property
    def destinations(self) -> Curves:
        shares = cumulative(self.arrivals.reshape(-1, self.levels))
        return Curves.stack(shares, np.arange(self.levels + 1.0))

    def check(self, *, groups: int, strata: int, earlier: "list[Step]") -> None:
        self.trees.check(strata=strata, position=len(earlier))
        rows = self.trees.leaves * groups
        require_array("unlearned", self.unlearned, len(self.unlearned), 0, groups * strata - 1)
        require_array("stays", self.stays, rows * self.levels, 0, 1)
        _require_shares("arrivals", self.arrivals, rows, self.levels)


Step = Annotated[NumberStep | CategoryStep, Field(discriminator="type")]


class Transport(ArrayModel):
    groups: Annotated[int, Field(ge=1)]
    strata: Annotated[int, Field(ge=1)]
    steps: Annotated[list[Step], Field(min_length=1)]
    limits: list[Limit] | None = None
    """Null in a plan of format 1, which knows none."""
    keeps_limits: bool = False

    @cached_property
    def kept_limits(self) -> list[list[Limit]]:
        """For each step, the limits that it keeps."""
        kept: list[list[Limit]] = [[] for _ in self.steps]
        for limit in self.limits or () if self.keeps_limits else ():
            kept[limit.step].append(limit)
        return kept

    @model_validator(mode="after")
    def _check(self) -> Self:
        for position, step in enumerate(self.steps):
            step.check(groups=self.groups, strata=self.strata, earlier=self.steps[:position])
        levels = [step.levels for step in self.steps]
        for limit in self.limits or ():
            require(0 <= limit.step < len(levels), "a limit has no step")
            limit.check(levels)
        return self


def _require_shares(name: str, shares: Floats, rows: int, columns: int) -> None:
    require_array(name, shares, rows * columns, 0, 1)
    sums = shares.reshape(rows, columns).sum(axis=1)
    require(np.allclose(sums, 1), f"each row of `{name}` must add up to 1")

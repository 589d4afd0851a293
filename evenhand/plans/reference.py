"""What a plan keeps of its data to judge drift by: counts in bins, and never a row."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from evenhand.errors import InvalidInput
from evenhand.methods import binning
from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.evidence.drift import BINS, MIN_ROWS, private_edges
from evenhand.methods.splits import sample_rows
from evenhand.model import Model
from evenhand.plans.features import Feature
from evenhand.tables import UNSEEN, Group, Partition, Table

MAX_ROWS = 50_000
EVERYONE = Partition(attributes=[], groups=[[]])

Count = Annotated[int, Field(ge=0, lt=2**31)]
Counts = NDArray[np.int64]


class Bins(Model):
    """Of one feature. After the listed bins come one for all other values and one for blanks."""

    edges: list[float]
    """For a number, the upper end of each bin. For a category, the code that each holds."""
    counts: list[Count]
    """(cells + 1, edges + 2), row by row."""


class Reference(Model):
    """A cell is a group within a stratum. Cells too small to hide a row are counted as one."""

    groups: Partition
    strata: Partition
    cells: list[Count]
    """Those counted apart, each as stratum * groups + group. The small ones follow them."""
    features: list[Bins]
    """In the order of the plan's features."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        possible = len(self.groups.groups) * len(self.strata.groups)
        if self.cells != sorted({cell for cell in self.cells if cell < possible}):
            raise InvalidInput("`cells` must be cells of the groups and strata, in rising order.")
        for bins in self.features:
            if bins.edges != sorted(bins.edges):
                raise InvalidInput("`edges` must not fall.")
            if len(bins.counts) != (len(self.cells) + 1) * (len(bins.edges) + 2):
                raise InvalidInput("`counts` needs one entry for each bin of each cell.")
        return self

    @classmethod
    def of(
        cls, table: Table, features: Sequence[Feature], groups: Partition, strata: Partition
    ) -> Self:
        if table.height > MAX_ROWS:
            left_out = np.ones(table.height, np.bool_)
            left_out[sample_rows(table.height, MAX_ROWS, np.random.default_rng(0))] = False
            table = table.without(left_out, "not sampled")
        codes = _cell_codes(table, groups, strata)
        found, sizes = np.unique(codes[codes != UNSEEN], return_counts=True)
        cells = found[sizes >= MIN_ROWS]
        places = _places(codes, cells)
        is_pool_small = np.count_nonzero(places == len(cells)) < MIN_ROWS
        binned = []
        for feature in features:
            values = feature.read(table, keep_unseen=True)
            edges = _edges(feature, values[~np.isnan(values)])
            counts = count_bins(feature, values, edges, places, len(cells) + 1)
            if is_pool_small:
                counts[-1] = 0
            binned.append(Bins(edges=edges.tolist(), counts=counts.ravel().tolist()))
        return cls(groups=groups, strata=strata, cells=cells.tolist(), features=binned)

    @classmethod
    def of_every_cell(
        cls, groups: Partition, strata: Partition, bins: Sequence[tuple[Floats, Codes]]
    ) -> Self:
        """From each feature's edges and its counts in all cells, as format 1 kept them."""
        features = [
            Bins(edges=edges.tolist(), counts=counts.tolist() + [0] * (len(edges) + 2))
            for edges, counts in bins
        ]
        cells = list(range(len(groups.groups) * len(strata.groups)))
        return cls(groups=groups, strata=strata, cells=cells, features=features)

    def places(self, table: Table) -> Codes:
        """(n,) each row's place in `cells`, or the place after the last."""
        return _places(_cell_codes(table, self.groups, self.strata), np.array(self.cells, np.int64))

    def cell(self, place: int) -> tuple[Group, Group]:
        """The group and the stratum at a place in `cells`."""
        stratum, group = divmod(self.cells[place], len(self.groups.groups))
        return self.groups.groups[group], self.strata.groups[stratum]


def count_bins(feature: Feature, values: Floats, edges: Floats, cells: Codes, count: int) -> Counts:
    """(count, edges + 2) the rows of each cell in each bin."""
    width, bins = len(edges) + 2, bin_codes(feature, values, edges)
    return np.bincount(cells * width + bins, minlength=count * width).reshape(count, width)


def bin_codes(feature: Feature, values: Floats, edges: Floats) -> Codes:
    """(n,) each value's bin, of edges + 2."""
    width = len(edges) + 2
    # With so few edges, a pass for each is several times as quick as a search.
    bins = np.zeros(len(values), np.min_scalar_type(width))
    for edge in edges:
        bins += values > edge
    if feature.levels:
        bins[~np.isin(values, edges)] = width - 2
    bins[np.isnan(values)] = width - 1
    return bins


def _edges(feature: Feature, known: Floats) -> Floats:
    if not feature.levels:
        return private_edges(known)
    counts = np.bincount(known[known != UNSEEN].astype(np.intp), minlength=feature.levels)
    return binning.commonest(counts, BINS).astype(np.float64)


def _cell_codes(table: Table, groups: Partition, strata: Partition) -> Counts:
    group, stratum = (p.assign(table, keep_unseen=True).astype(np.int64) for p in (groups, strata))
    is_seen = (group != UNSEEN) & (stratum != UNSEEN)
    return np.where(is_seen, stratum * len(groups.groups) + group, UNSEEN)


def _places(codes: Codes, cells: Codes) -> Codes:
    return np.where(np.isin(codes, cells), np.searchsorted(cells, codes), len(cells))

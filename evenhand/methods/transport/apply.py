"""Applies a stored `Transport` to rows. The fit walks the same `Chain`, so the two agree."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.draws import uniforms
from evenhand.methods.transport import kernels
from evenhand.methods.transport.form import (
    NO_CONTEXT,
    CategoryStep,
    NumberStep,
    Step,
    Transport,
    Trees,
)
from evenhand.methods.transport.limits import Limit, nearest_possible, redraw_impossible

# Few enough rows that a step's arrays stay in the processor's cache.
CHUNK_ROWS = 32_768
# The loops release the interpreter's lock, but more threads would wait for it between them.
THREADED_ROWS, THREADS = 100_000, 2


class Chain:
    """Some rows on their way through the steps, with what the earlier steps made of them."""

    def __init__(
        self,
        columns: Sequence[Floats],
        groups: Codes,
        strata: Codes,
        keys: NDArray[np.uint64],
        *,
        group_count: int,
    ) -> None:
        self.groups, self.strata, self.keys, self.group_count = groups, strata, keys, group_count
        self.cells = strata * np.int32(group_count) + groups
        self.context = np.empty((len(columns), len(keys)), np.uint8)
        self.scores = np.zeros((len(columns), len(keys)))
        self.before = columns  # for each step
        self.after: list[Floats] = []  # for each step taken
        self.out_of_range = 0

    def leaves(self, trees: Trees) -> Codes:
        """Each row's leaf, found from what the earlier steps made of the row."""
        return kernels.find_leaves(
            trees.starts, trees.steps, trees.masks, self.strata, self.context
        )

    def cell_ranks(self, step: NumberStep, values: Floats, name: str) -> Floats:
        """u = F(x-) + v (F(x) - F(x-)), with F the cell's distribution and v a uniform draw.

        This distributional transform is uniform even under ties (Rüschendorf 2009). The step's
        copula, if it has one, is then applied.
        """
        curves = np.maximum(step.curves, 0).take(self.cells)
        if step.on_grid:
            nearness = uniforms(self.keys, f"grid:{name}")
            values = kernels.snap_to_grid(step.sources.lookup, curves, values, nearness)
        ranks = kernels.interpolate(
            step.sources.lookup, curves, values, uniforms(self.keys, f"tie:{name}")
        )
        if step.copula:
            return kernels.apply_copula(ranks, self.cells, step.copula, self.scores)
        return ranks

    def take(self, step: Step, name: str, limits: list[Limit], *, strength: float = 1.0) -> None:
        """Take the rows through the next step, and add what it makes of them to `after`."""
        values = self.before[len(self.after)]
        if step.type == "number":
            self.after.append(self._move_numbers(step, values, name, limits, strength))
        else:
            self.after.append(self._move_categories(step, values, name, limits, strength))

    def _move_numbers(
        self, step: NumberStep, values: Floats, name: str, limits: list[Limit], strength: float
    ) -> Floats:
        """x' = x + strength (Q(u) - x), for the step's share of the rows.

        u is the rank in the cell after the warp and the noise, and Q the stratum's target quantile
        function. A partial strength is the geometric repair of Feldman et al. (2015).
        """
        ranks, position = self.cell_ranks(step, values, name), len(self.after)
        draws = uniforms(self.keys, f"noise:{name}")
        if step.warp:
            leaves = self.leaves(step.warp.trees)
            curves = leaves * np.int32(self.group_count) + self.groups
            ranks = kernels.interpolate_table(ranks, step.warp.to_uniform, curves)
            ranks = kernels.add_rank_noise(ranks, self.cells, step.noise, draws)
            ranks = kernels.interpolate(step.warp.from_uniform.lookup, leaves, ranks, draws)
        else:
            ranks = kernels.add_rank_noise(ranks, self.cells, step.noise, draws)
        if position + 1 < len(self.context):
            self.context[position] = kernels.context_bins(ranks, float(NO_CONTEXT))
            self.scores[position] = kernels.normal_scores(ranks)
        if step.is_identity:
            moved = step.rounded(values)
            self.out_of_range += int(np.count_nonzero((values < step.low) | (values > step.high)))
        else:
            moved = self._at_ranks(step, values, name, ranks, draws, strength)
        if limits:
            redraws = uniforms(self.keys, f"redraw:{name}")
            moved = nearest_possible(limits, self.before, self.after, moved, step.ticks, redraws)
            moved = moved.clip(np.minimum(values, step.low), np.maximum(values, step.high))
        return self._within_stratum(step, values, moved) if step.defines_strata else moved

    def _at_ranks(
        self,
        step: NumberStep,
        values: Floats,
        name: str,
        ranks: Floats,
        draws: Floats,
        strength: float,
    ) -> Floats:
        moved = kernels.interpolate(step.targets.lookup, self.strata, ranks, draws)
        rounds = uniforms(self.keys, f"round:{name}") if step.rounding == "random" else None
        self.out_of_range += kernels.bound_and_round(
            values, moved, self.cells, step.ends, step.low, step.high, strength, step.ticks, rounds
        )
        if step.shares is not None and step.shares.min() < 1:
            is_repaired = uniforms(self.keys, "share") < step.shares[self.cells]
            moved = np.where(is_repaired, moved, step.rounded(values))
        if step.codes is None:
            return moved
        places = np.interp(np.nan_to_num(moved), step.codes, np.arange(len(step.codes)))
        nearby = step.codes[(places + uniforms(self.keys, f"code:{name}") * (1 - 1e-9)).astype(int)]
        return np.where(np.isin(values, step.codes), nearby, moved)

    def _within_stratum(self, step: NumberStep, values: Floats, moved: Floats) -> Floats:
        """Both the value and its stratum's target lie in the stratum, so all between them does."""
        starts, targets = step.targets.starts, step.targets.y
        least, most = targets[starts[:-1]], targets[starts[1:] - 1]
        if ticks := step.ticks:
            # 1.1 * 100 is above 110, so rounding error must not count as a fraction.
            slack = 1e-6 * bool(step.decimals)
            least = np.floor(least * ticks + slack) / ticks
            most = np.ceil(most * ticks - slack) / ticks
        bounds = np.minimum(values, least[self.strata]), np.maximum(values, most[self.strata])
        return np.where((values < step.low) | (values > step.high), moved, moved.clip(*bounds))

    def _move_categories(
        self, step: CategoryStep, values: Floats, name: str, limits: list[Limit], strength: float
    ) -> Floats:
        """Each code k stays with the chance `stays[leaf, group, k]`, or is drawn from `arrivals`.

        A partial strength repairs that share of the rows: the random repair of Gordaliza et al.
        (2019).
        """
        curves = self.leaves(step.trees) * np.int32(self.group_count) + self.groups
        known = ~np.isnan(values)
        stays = step.stays.reshape(-1, step.levels)[curves, np.where(known, values, 0).astype(int)]
        leaving = np.flatnonzero(known & (uniforms(self.keys, f"stay:{name}") > stays))
        draws = uniforms(self.keys[leaving], f"arrive:{name}")
        lookup = step.destinations.lookup
        moved = values.copy()
        moved[leaving] = lookup.y[kernels.locate(lookup, curves[leaving], draws)]
        final = moved
        if strength < 1:
            # One draw for all of a row's categories, so that they change together and still agree.
            is_repaired = uniforms(self.keys, "strength") < strength
            final = np.where(is_repaired, moved, values)
        if limits:
            final = redraw_impossible(
                limits,
                self.before,
                self.after,
                final,
                chances=step.arrivals.reshape(-1, step.levels),
                choices=curves,
                draws=uniforms(self.keys, f"redraw:{name}"),
            )
        context = np.where(is_repaired, final, moved) if strength < 1 else final
        self.context[len(self.after)] = kernels.context_bins(context, 1.0)
        return final


def apply_transport(
    transport: Transport,
    columns: Sequence[Floats],
    groups: Codes,
    strata: Codes,
    keys: NDArray[np.uint64],
    *,
    names: Sequence[str],
    strength: float,
) -> tuple[list[Floats], int]:
    """The repaired columns, and the count of values beyond the range of the fit.

    `columns` and `names` are in the order of the steps. Every array is (rows,); a column holds
    numbers or category codes, with NaN for missing. All codes must be ones that the fit saw.
    """
    repaired = [np.empty(len(keys)) for _ in columns]

    def repair(start: int) -> int:
        rows = slice(start, start + CHUNK_ROWS)
        some = [values[rows] for values in columns]
        chain = Chain(some, groups[rows], strata[rows], keys[rows], group_count=transport.groups)
        for step, limits, name, out in zip(
            transport.steps, transport.kept_limits, names, repaired, strict=True
        ):
            chain.take(step, name, limits, strength=strength)
            out[rows] = chain.after[-1]
        return chain.out_of_range

    starts = range(0, len(keys), CHUNK_ROWS)
    if len(keys) < THREADED_ROWS:
        return repaired, sum(map(repair, starts))
    with ThreadPoolExecutor(THREADS) as pool:
        return repaired, sum(pool.map(repair, starts))

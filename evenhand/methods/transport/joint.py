"""Research rows taken through the steps as they are fitted, so each step fits what it meets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.draws import row_keys
from evenhand.methods.splits import sample_rows, split_by
from evenhand.methods.transport import kernels
from evenhand.methods.transport.apply import Chain
from evenhand.methods.transport.cells import CellSamples
from evenhand.methods.transport.copula import fit_copula, related_steps
from evenhand.methods.transport.form import RANK_BINS, Copula, NumberStep, Step, Trees, Warp
from evenhand.methods.transport.leaves import FOLDS, TreeData, grow_trees
from evenhand.methods.transport.limits import Limit

MAX_ROWS = 100_000
MAX_VALUES = 10_000_000
MAX_COPIES, MAX_COPIED_VALUES = 4, 2_000_000
# Shared among the features, so that hundreds of them fit in seconds and make a small plan.
LEAVES_PER_STRATUM = 400
MIN_LEAVES = 3
# How many times as common as it was a level may become beside the earlier categories.
MAX_GROWTH = 1.5


@dataclass(frozen=True)
class Leaves:
    trees: Trees
    sources: Floats  # (leaves, groups, outcomes) shares
    targets: Floats  # (leaves, 1, outcomes) the groups' mixture
    rows: Floats  # (leaves, groups, outcomes) the research rows behind each source
    gains: Floats  # (strata,) in held-out log-likelihood, of letting the splits differ by group

    @property
    def strata(self) -> Codes:
        """(leaves,)"""
        return np.repeat(np.arange(len(self.gains)), np.diff(self.trees.starts))


class JointFit:
    """Fits each step's dependence on the earlier ones, to rows that those have already repaired.

    P(x_1, ..., x_d | g) = prod_j P(x_j | x_<j, g), so making each factor the same in all groups
    makes the whole so, as in the Knothe-Rosenblatt rearrangement (Rosenblatt 1952). The rows are a
    sample of many, or copies of few, whose separate draws average out the noise.
    """

    def __init__(
        self,
        groups: Codes,
        strata: Codes,
        shape: tuple[int, int],
        columns: Sequence[Floats],
        *,
        seed: int,
    ) -> None:
        steps = len(columns)
        room = min(MAX_ROWS, MAX_VALUES // steps)
        sample = sample_rows(len(groups), room, np.random.default_rng(seed))
        sample = sample[np.argsort((strata * shape[1] + groups)[sample], kind="stable")]
        self.shape = shape
        self.max_leaves = max(MIN_LEAVES, LEAVES_PER_STRATUM // steps)
        self.copies = int(
            np.clip(min(room, MAX_COPIED_VALUES // steps) // len(sample), 1, MAX_COPIES)
        )
        self.rows = np.repeat(sample, self.copies)
        self.folds = np.repeat(np.arange(len(sample), dtype=np.int32) % FOLDS, self.copies)
        keys = row_keys(np.arange(len(self.rows)), seed)
        copied = [values[self.rows] for values in columns]
        self.chain = Chain(copied, groups[self.rows], strata[self.rows], keys, group_count=shape[1])
        self.is_number: list[bool] = []  # for each step taken

    def advance(self, step: Step, name: str, limits: list[Limit]) -> None:
        """Take the rows through a fitted step, on which later steps may then depend."""
        self.chain.take(step, name, limits)
        np.nan_to_num(self.chain.scores[len(self.is_number)], copy=False)
        self.is_number.append(step.type == "number")

    def fit_dependence(
        self, step: NumberStep, values: Floats, name: str, samples: CellSamples
    ) -> Floats:
        """Set the step's copula and warp, so that its rank given the earlier steps hides the group.

        In leaf l the warp is u' = H[l]^-1(G[l, g](u)), with G a group's distribution of ranks and H
        the groups' mixture. Returns each stratum's held-out gain from letting the groups differ.
        """
        values = values[self.rows]
        ranks = self.chain.cell_ranks(step, values, name)
        step.copula, gains = self._copula(ranks)
        if step.copula:
            ranks = self.chain.cell_ranks(step, values, name)
        bins = np.minimum(ranks * RANK_BINS, RANK_BINS - 1)
        shares = np.ones((*self.shape, RANK_BINS))
        if step.copula:
            # Ranks stay uniform through a copula only if their dependence is Gaussian.
            known = ~np.isnan(bins)
            slots = self.chain.cells[known] * RANK_BINS + bins[known].astype(np.intp)
            counts = np.bincount(slots, minlength=shares.size).reshape(shares.shape) / self.copies
            adjusted = step.copula.slopes.reshape(*self.shape, -1).any(axis=2)
            shares[adjusted] += counts[adjusted]
        leaves = self._leaves(bins, shares, samples, ordered=True)
        if step.copula or len(leaves.trees.steps):
            step.warp = Warp(trees=leaves.trees, sources=leaves.sources, targets=leaves.targets)
        return np.maximum(gains, leaves.gains)

    def category_leaves(self, values: Floats, levels: int, samples: CellSamples) -> Leaves:
        """P(level | leaf, group) and the groups' mixture, in trees on the earlier steps."""
        counts = [np.bincount(codes.astype(np.intp), minlength=levels) for codes in samples.values]
        table = np.array([*counts, np.ones(levels)])[samples.of_cell]
        leaves = self._leaves(values[self.rows], table, samples, ordered=False)
        if all(self.is_number) or not len(leaves.trees.steps):
            return leaves
        return replace(leaves, targets=self._usual_targets(leaves, values[self.rows], samples))

    def _usual_targets(self, leaves: Leaves, codes: Floats, samples: CellSamples) -> Floats:
        """The mixture, with no level much commoner in a leaf than among the rows that began in it.

        A husband who became single is still married, so the mixture alone would aim at that.
        """
        chain, trees, shape = self.chain, leaves.trees, leaves.targets.shape
        original = chain.context.copy()
        for step in np.flatnonzero(~np.array(self.is_number)).tolist():
            original[step] = kernels.context_bins(chain.before[step], 1.0)
        known = ~np.isnan(codes)
        rows = np.bincount(chain.cells[known], minlength=samples.weights.size).reshape(self.shape)
        weights = samples.weights * rows.sum(axis=1, keepdims=True) / np.maximum(rows, 1)

        def count(context: kernels.Bins) -> Floats:
            found = kernels.find_leaves(
                trees.starts, trees.steps, trees.masks, chain.strata, context
            )
            slots = found[known] * shape[2] + codes[known].astype(np.intp)
            sums = np.bincount(slots, weights.take(chain.cells[known]), np.prod(shape))
            return sums.reshape(shape) / self.copies + leaves.targets

        was, now = count(original), count(chain.context)
        usual, rows = _shares(was), now.sum(axis=2, keepdims=True)
        kept = leaves.targets * np.minimum((MAX_GROWTH * usual * rows + 0.5) / (now + 0.5), 1)
        freed = 1 - kept.sum(axis=2, keepdims=True)
        return np.asarray(kept + np.maximum(freed, 0) * _shares(np.maximum(usual - kept, 1e-12)))

    def _copula(self, ranks: Floats) -> tuple[Copula | None, Floats]:
        # Numbers come first, so all the earlier steps are numbers.
        own, earlier = kernels.normal_scores(ranks), self.chain.scores[: len(self.is_number)]
        if not (parents := related_steps(own, earlier, self.chain.cells, copies=self.copies)):
            return None, np.zeros(self.shape[0])
        known = np.flatnonzero(~np.isnan(ranks))
        strata, groups = self.shape
        blocks = [
            [
                split_by(members, self.folds[members], FOLDS)
                for members in split_by(rows, self.chain.groups[rows], groups)
            ]
            for rows in split_by(known, self.chain.strata[known], strata)
        ]
        return fit_copula(own, earlier, parents, blocks, copies=self.copies)

    def _leaves(
        self, outcomes: Floats, counts: Floats, samples: CellSamples, *, ordered: bool
    ) -> Leaves:
        """`counts` (strata, groups, outcomes) is each cell's distribution before any split."""
        known = np.flatnonzero(~np.isnan(outcomes))
        data = TreeData(
            context=self.chain.context[: len(self.is_number)],
            ordered=self.is_number,
            groups=self.chain.groups,
            outcomes=np.nan_to_num(outcomes).astype(np.int32),
            folds=self.folds,
            copies=self.copies,
            shape=(counts.shape[1], counts.shape[2]),
            ordered_outcomes=ordered,
        )
        strata = split_by(known, self.chain.strata[known], self.shape[0])
        trees, masses, gains = grow_trees(data, strata, _shares(counts), max_leaves=self.max_leaves)
        homes = np.repeat(np.arange(len(strata)), np.diff(trees.starts))
        mixture = (masses * samples.weights[homes, :, None]).sum(axis=1, keepdims=True)
        rows = masses * samples.sizes[homes, :, None]
        return Leaves(trees, _shares(masses), _shares(mixture), rows, gains)


def _shares(masses: Floats) -> Floats:
    shares: Floats = masses / masses.sum(axis=2, keepdims=True)
    return shares

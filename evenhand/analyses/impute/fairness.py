"""Learns how each group's fills move, and measures what each step of `fairness` costs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evenhand.analyses.impute.result import ColumnCost, FairnessStep, GroupCost
from evenhand.analyses.result import finite
from evenhand.errors import InvalidInput, listing
from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.draws import row_keys
from evenhand.methods.metrics.counts import divide
from evenhand.methods.missing.fair_fills import fill_distance, fit_fill_transport, move_fills
from evenhand.methods.transport.form import Transport
from evenhand.plans.impute import Observed
from evenhand.plans.impute_models import Filler
from evenhand.tables import Group, describe_group

STEPS = (0, 0.25, 0.5, 0.75, 1)
FOLDS, HIDDEN_ROWS, MIN_ROWS = 5, 4_000, 30
# A group with fewer holes than the first takes up to the second of its hidden values' fills too.
FEW_FILLS, STAND_INS = 30, 300
KOLMOGOROV_AT_1_PERCENT = 1.63


class Fills(NamedTuple):
    """Of one column, each (fills,). A truth is NaN where it is not known."""

    values: Floats
    groups: Codes
    truths: Floats

    def at(self, index: Codes) -> "Fills":
        return Fills(self.values[index], self.groups[index], self.truths[index])

    def of_group(self, group: int) -> "Fills":
        return self.at(np.flatnonzero(self.groups == group))

    @classmethod
    def joined(cls, parts: Sequence["Fills"]) -> "Fills":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def of(cls, rows: Floats, filled: Floats, column: int) -> "Fills":
        """The group is the rows' last column. A row with none, or with no fill, is left out."""
        kept = np.isfinite(filled[:, column] + rows[:, -1])
        return cls(filled[kept, column], rows[kept, -1].astype(np.int32), rows[kept, column])


@dataclass(frozen=True)
class FairColumn:
    name: str
    levels: int
    observed: Observed | None
    labels: list[Group]
    fills: Fills
    """What the transport learns from, in random order."""

    def transport(self, rows: slice = np.s_[:]) -> Transport:
        values, groups, _ = self.fills
        return fit_fill_transport(values[rows], groups[rows], len(self.labels), self.levels)

    def costs(self, steps: list[float], rng: np.random.Generator) -> Iterator[ColumnCost]:
        _, groups, truths = self.fills
        shuffled = replace(self, fills=self.fills._replace(groups=rng.permutation(groups)))
        distances = zip(self._distances(steps), shuffled._distances(steps), strict=True)
        whole, known = self.transport(), ~np.isnan(truths)
        counts = np.bincount(groups[known], minlength=len(self.labels))
        for step, (distance, floor) in zip(steps, distances, strict=True):
            misses = (self._moved(whole, np.s_[:], step) - truths)[known]
            losses = misses != 0 if self.levels else misses**2
            sums = np.bincount(groups[known], losses, len(counts))
            means = divide(np.append(sums, sums.sum()), np.append(counts, counts.sum()))
            *errors, error = means if self.levels else np.sqrt(means)
            yield ColumnCost(
                column=self.name,
                error=finite(error),
                distance=finite(distance),
                distance_floor=finite(floor),
                groups=[
                    GroupCost(group=label, error=finite(own))
                    for label, own in zip(self.labels, errors, strict=True)
                ],
            )

    def _distances(self, steps: list[float]) -> Floats:
        """Of each half of the fills under the map of the other half, as a later batch would be."""
        halves, found = [np.s_[::2], np.s_[1::2]][: len(self.fills.values)], []
        for half, other in zip(halves, halves[::-1], strict=True):
            transport, groups = self.transport(other), self.fills.groups[half]
            moved = (self._moved(transport, half, step) for step in steps)
            found.append([fill_distance(fills, groups, self.levels) for fills in moved])
        return np.asarray(np.mean(found, axis=0))

    def _moved(self, transport: Transport, rows: slice, step: float) -> Floats:
        values, groups = self.fills.values[rows], self.fills.groups[rows]
        keys = row_keys(np.arange(len(values)), 0)
        fills = move_fills(transport, values, groups, keys, name=self.name, fairness=step)
        return self.observed.confine(fills) if self.observed else fills


def fair_columns(
    training: Floats,
    targets: dict[str, int],
    levels: Sequence[int],
    observed: dict[str, Observed],
    labels: list[Group],
    *,
    fill: Filler,
    refit: Callable[[Floats], Filler],
    rng: np.random.Generator,
) -> Iterator[FairColumn]:
    """From rows in random order, whose last column is the group, and their imputer `fill`."""
    if len(training) < MIN_ROWS:
        raise InvalidInput(f"`fairness` needs {MIN_ROWS} rows, and there are {len(training)}.")
    holed = training[np.isnan(training[:, list(targets.values())]).any(axis=1)]
    filled, hidden = fill(holed), _hidden_fills(training, list(targets.values()), refit)
    for name, column in targets.items():
        at = np.isnan(holed[:, column])
        real, seen = Fills.of(holed[at], filled[at], column), observed.get(name)
        is_quantity = seen is not None and not seen.two_valued
        ranked = hidden[column].at(np.argsort(hidden[column].values, kind="stable"))
        pairs = [(real.of_group(group), ranked.of_group(group)) for group in range(len(labels))]
        ranks = [_ranks(*pair, rng) for pair in pairs]
        everyone, parts = np.concatenate(ranks), []
        for (own, like), own_ranks in zip(pairs, ranks, strict=True):
            parts.append(_with_truths(own, _at_ranks(like, own_ranks), is_quantity))
            if len(own.values) < FEW_FILLS:
                parts.append(_stand_ins(like, own_ranks, everyone))
        if len((fills := Fills.joined(parts)).values):
            order = rng.permutation(len(fills.values))
            yield FairColumn(name, levels[column], seen, labels, fills.at(order))


def _hidden_fills(
    training: Floats, targets: list[int], refit: Callable[[Floats], Filler]
) -> dict[int, Fills]:
    """Observed values, hidden one at a time from an imputer that was fitted without their rows."""
    size = min(len(training) // FOLDS, HIDDEN_ROWS)
    parts: dict[int, list[Fills]] = {column: [] for column in targets}
    for start in range(0, min(FOLDS * size, HIDDEN_ROWS), size):
        fold = np.s_[start : start + size]
        fill = refit(np.delete(training, fold, axis=0))
        for column in targets:
            rows = training[fold][~np.isnan(training[fold, column])]
            masked = np.where(np.arange(rows.shape[1]) == column, np.nan, rows)
            parts[column].append(Fills.of(rows, fill(masked), column))
    return {column: Fills.joined(found) for column, found in parts.items()}


def _ranks(real: Fills, hidden: Fills, rng: np.random.Generator) -> Floats:
    """Where each real fill lies among the sorted hidden ones, from 0 to 1. Empty if none is."""
    if not len(hidden.values):
        return np.empty(0)
    low, high = (np.searchsorted(hidden.values, real.values, s) for s in ("left", "right"))
    return rng.uniform(low, high + (low == high)) / len(hidden.values)


def _at_ranks(hidden: Fills, ranks: Floats) -> Fills:
    count = len(hidden.values)
    return hidden.at(np.minimum(ranks * count, count - 1).astype(np.int32))


def _with_truths(real: Fills, like: Fills, is_quantity: bool) -> Fills:
    """A hole is taken to be missed by as much as a hidden value that got a like fill.

    Rows with holes differ from the others, so the hidden values' own mean error would mislead.
    """
    if not len(like.values):
        return real
    return real._replace(truths=like.truths + is_quantity * (real.values - like.values))


def _stand_ins(hidden: Fills, own: Floats, everyone: Floats) -> Fills:
    """A group's hidden fills, from the ranks where holes fall: evenly, or as all groups' do.

    `own` and `everyone` are the real fills' ranks. If the group's own fit neither, it gets none.
    """
    count = min(len(hidden.values), STAND_INS)
    ranks = (np.arange(count) + 0.5) / max(count, 1)
    if _differ(everyone, ranks):
        ranks = np.quantile(everyone, ranks)
    return _at_ranks(hidden, ranks[:0] if _differ(own, ranks) else ranks)


def _differ(first: Floats, second: Floats) -> bool:
    if not len(first) or not len(second):
        return False
    sides = np.repeat([0, 1], [len(first), len(second)])
    noise = np.sqrt(1 / len(first) + 1 / len(second))
    return bool(fill_distance(np.append(first, second), sides, 0) > KOLMOGOROV_AT_1_PERCENT * noise)


def fairness_steps(
    columns: list[FairColumn], asked: float, rng: np.random.Generator
) -> list[FairnessStep]:
    steps = sorted({*STEPS, asked})
    costs = [list(column.costs(steps, rng)) for column in columns]
    return [
        FairnessStep(fairness=step, columns=[each[place] for each in costs])
        for place, step in enumerate(steps)
    ]


def fairness_notes(columns: list[FairColumn]) -> Iterator[str]:
    if not columns:
        return
    yield (
        "The plan holds each group's distribution of fills, and moves a later fill by its rank in "
        "it. If a batch's holes fall on other kinds of rows, the groups' fills will differ again. "
        "A row with no group keeps its ordinary fill."
    )
    thin = {
        describe_group(column.labels[group]): None
        for column in columns
        for group, count in enumerate(
            np.bincount(column.fills.groups, minlength=len(column.labels))
        )
        if count < FEW_FILLS
    }
    if thin:
        yield (
            f"The plan learned from under {FEW_FILLS} fills of {listing(thin)}, so their later "
            "fills will match the others' only roughly. With none, they do not move."
        )

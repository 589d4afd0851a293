"""The rows of a search, divided into those that choose a model and those that judge it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from evenhand.analyses.alternatives.spec import AlternativesSpec
from evenhand.analyses.features import describe_features
from evenhand.analyses.kind import Task
from evenhand.analyses.people import read_people, read_persons
from evenhand.analyses.rows import usable_rows
from evenhand.errors import InvalidInput
from evenhand.methods.alternatives.rules import MIN_ROWS, Rates, cutoff
from evenhand.methods.alternatives.training import FOLDS, Training
from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.splits import stratified_folds, stratified_sample
from evenhand.plans.alternatives import model_columns, with_blanks_coded
from evenhand.tables import describe_group
from evenhand.words import series

MAX_SEARCHED, MAX_HELD_OUT, MAX_CELLS = 120_000, 240_000, 10_000_000
MUCH_LOST = 0.05
FEWEST_PEOPLE, MANY_REPEATS, SLIPS = 100, 0.05, 0.03
SIGNS = {"increasing": 1, "decreasing": -1, None: 0}


class Sample:
    """The same in every unit. `searched` and `held_out` are positions among the used rows."""

    def __init__(self, task: Task[AlternativesSpec]) -> None:
        self.spec = spec = task.spec
        for label in (spec.outcome, spec.prediction):
            read_people(task.table, None).require_meaning_of_blanks(label)
        required = {"outcome": spec.outcome, "prediction": spec.prediction, "score": spec.score}
        self.rows = rows = usable_rows(task.table, spec.sensitive, required=required)
        self.outcome: Flags = rows["outcome"] == 1
        self.groups: Codes = rows.groups.codes
        self.features = describe_features(rows.table, spec.features, spec.categorical)
        self.persons = read_persons(rows.table, spec.id_column) if spec.id_column else self._twins()
        self._divide(task.random(0))
        searched, outcome = self.searched, self.outcome[self.searched]
        if min(outcome.sum(), (~outcome).sum()) < MIN_ROWS:
            raise InvalidInput(
                f"A search needs {MIN_ROWS} rows with each outcome. Of the {len(searched):,} that "
                f"are not held out, {outcome.sum():,} are favorable."
            )
        self.rates = Rates.of(spec.rule, self.groups[searched], outcome)

    def _twins(self) -> Codes | None:
        """Each row's first equal in the features, if equal rows are plainly of one person.

        Rows that are equal by chance are often of different groups.
        """
        keys = np.zeros(len(self.groups), np.uint64)
        for seed, feature in enumerate(self.features):
            keys ^= pl.Series(feature.read(self.rows.table)).hash(seed).to_numpy()
        people = pl.Series(keys).n_unique()
        if people < FEWEST_PEOPLE or people > (1 - MANY_REPEATS) * len(keys):
            return None
        _, first, person = np.unique(keys, return_index=True, return_inverse=True)
        by_chance = (len(keys) - people) * (1 - np.sum((self.rows.groups.counts / len(keys)) ** 2))
        differing = np.count_nonzero(self.groups != self.groups[first[person]])
        return first[person] if differing <= SLIPS * by_chance else None

    def _divide(self, rng: np.random.Generator) -> None:
        """In the proportions of group and outcome, by each person's first row."""
        everyone = np.arange(len(self.groups))
        first, person = everyone, everyone
        if self.persons is not None:
            _, first, person = np.unique(self.persons, return_index=True, return_inverse=True)
        groups, outcome, count = self.groups[first], self.outcome[first], len(first)
        scale = min(1, MAX_CELLS / len(self.features) / MAX_SEARCHED) * count / len(person)
        size = max(int(min((1 - self.spec.held_out) * count, MAX_SEARCHED * scale)), 1)
        # For one seed, a larger sample adds to a smaller one.
        seed, both = rng.integers(2**63), min(count, size + int(MAX_HELD_OUT * scale))
        searched, used = (
            stratified_sample(groups, outcome, n, np.random.default_rng(seed)) for n in (size, both)
        )
        self.searched = np.flatnonzero(searched[person])
        self.held_out = np.flatnonzero((used & ~searched)[person])
        folds = np.zeros(count, np.int8)
        folds[searched] = stratified_folds((2 * groups + outcome)[searched], FOLDS, rng)
        self._folds = folds[person[self.searched]]

    @cached_property
    def today(self) -> Flags | None:
        """Today's decision for each used row."""
        spec = self.spec
        if spec.score is None:
            return None if spec.prediction is None else self.rows["prediction"] == 1
        signed = self.rows["score"] * spec.score.sign
        own, share = signed[self.searched], spec.selection_rate
        if not isinstance(share, float):
            order = np.argsort(-own)
            right = np.cumsum(2 * self.outcome[self.searched][order] - 1)
            ends = np.flatnonzero(np.diff(own[order]))
            share = (ends[right[ends].argmax()] + 1) / len(own) if len(ends) else 1
        return np.asarray(signed > cutoff(own, share))

    @cached_property
    def selection_rate(self) -> float | None:
        asked = self.spec.selection_rate
        if asked or self.today is None:
            return asked if isinstance(asked, float) else None
        if (share := float(self.today[self.searched].mean())) in (0, 1):
            raise InvalidInput(
                f"Today's model selects {'all' if share else 'none'} of the rows whose outcome is "
                "known, so its rate cannot be held. Check which side is favorable, or give a "
                "`selection_rate`. If outcomes are known only for those selected, no model can "
                "be judged on the others."
            )
        return share

    @cached_property
    def fills(self) -> list[float | None]:
        fills: list[float | None] = []
        for feature, column in zip(self.features, self.values.T, strict=True):
            known = column[: len(self.searched)][~np.isnan(column[: len(self.searched)])]
            fill = feature.levels or known.sum() / max(len(known), 1)
            fills.append(float(fill) if self.rows.table.is_missing(feature.column).any() else None)
        return fills

    @cached_property
    def ranges(self) -> list[tuple[float, float]]:
        ends = (
            np.nan_to_num(extreme.reduce(self.values)).tolist() for extreme in (np.fmin, np.fmax)
        )
        return list(zip(*ends, strict=True))

    @cached_property
    def origins(self) -> Codes:
        """For each column that a model reads, the place of its feature."""
        return np.array(model_columns(self.features, self.fills)[0])

    @cached_property
    def training(self) -> Training:
        categorical, searched = model_columns(self.features, self.fills)[1], self.searched
        signs = np.array([SIGNS[self.spec.monotone.get(name)] for name in self.spec.features])
        return Training(
            with_blanks_coded(self.values[: len(searched)], self.features, self.fills),
            categorical,
            signs[self.origins] * ~categorical,
            self.outcome[searched],
            self.groups[searched],
            self.rates,
            self._folds,
            self.selection_rate,
        )

    @cached_property
    def held_out_values(self) -> Floats:
        return with_blanks_coded(self.values[len(self.searched) :], self.features, self.fills)

    def columns(self, dropped: str | None) -> Flags:
        """Marks the columns that a model reads, if it does without this feature."""
        return np.array([self.spec.features[place] != dropped for place in self.origins])

    @cached_property
    def values(self) -> Floats:
        """The features of the searched rows, and then of the held-out ones."""
        rows = np.concatenate([self.searched, self.held_out])
        return np.column_stack([feature.read(self.rows.table)[rows] for feature in self.features])

    def notes(self) -> Iterator[str]:
        if self.persons is not None and not self.spec.id_column:
            yield (
                "Rows with equal features were taken for one person, and kept on one side of every "
                "split. If a column tells people apart, give it as `id_column`."
            )
        if len(self.searched) + len(self.held_out) < len(self.groups):
            yield (
                f"Of {len(self.groups):,} rows, a random {len(self.searched):,} were searched and "
                f"{len(self.held_out):,} held out."
            )
        blank = [
            f.column for f, fill in zip(self.features, self.fills, strict=True) if fill is not None
        ]
        if blank:
            yield f"A blank counts as a value of its own in {series(map(repr, blank))}."
        losses = self.rows.losses()
        shares = losses.lost / losses.groups.counts
        if shares.max() >= MUCH_LOST:
            yield (
                f"{shares.max():.0%} of {describe_group(losses.groups.labels[shares.argmax()])!r} "
                "lack the outcome or today's decision, and are left out. If outcomes are known "
                "mostly for those who were selected, no figure here speaks for the others."
            )

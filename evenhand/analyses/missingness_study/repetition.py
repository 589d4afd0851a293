"""What all the trials of a repetition share: its split, its folds and its holes."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.kind import Task
from evenhand.analyses.missingness_study.result import Scenario
from evenhand.analyses.missingness_study.sample import Sample
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec, RelatedColumns
from evenhand.methods.arrays import Floats
from evenhand.methods.learners.cross_validation import CrossValidation
from evenhand.methods.learners.forest import forest_importance
from evenhand.methods.missing.amputation import Mechanism, Pattern, fit_amputer
from evenhand.methods.splits import Positions, random_split

IMPORTANCE_ROWS = 5_000
IMPORTANCE_TREES = 100


class Stream(IntEnum):
    """Each use of chance has its own numbers, so no cell depends on which others were asked for."""

    SPLIT = 0
    IMPORTANCE = 1
    HOLES = 2
    TREATMENT = 3
    MODEL = 4
    FAIRNESS = 5
    MITIGATION = 6


@dataclass(frozen=True)
class Holes:
    """(n, d) masks over the whole sample, and whether they are MCAR despite their mechanism."""

    mask: NDArray[np.bool_]
    random_after_all: bool


@dataclass(frozen=True)
class Repetition:
    task: Task[MissingnessStudySpec]
    sample: Sample
    number: int

    def random(self, stream: Stream, *key: int) -> np.random.Generator:
        return self.task.random(self.number, int(stream), *key)

    @cached_property
    def _split(self) -> tuple[Positions, Positions]:
        rows = len(self.sample.outcome)
        test, train = random_split(rows, self.task.spec.test_rows(rows), self.random(Stream.SPLIT))
        # A trial holds several arrays of these positions.
        return test.astype(np.int32), train.astype(np.int32)

    @property
    def test(self) -> Positions:
        return self._split[0]

    @property
    def train(self) -> Positions:
        """In random order."""
        return self._split[1]

    @property
    def folds(self) -> NDArray[np.int8]:
        return np.resize(np.arange(self.task.spec.folds, dtype=np.int8), len(self.train))

    @cached_property
    def patterns(self) -> list[Pattern]:
        spec = self.task.spec
        if not isinstance(spec.columns, RelatedColumns):
            return spec.resolved_patterns(spec.named_columns)
        ranking = np.argsort(-self._importance(spec.columns), kind="stable")
        return spec.resolved_patterns([spec.features[c] for c in ranking[: spec.columns.count]])

    @property
    def holed_columns(self) -> list[int]:
        if self.task.spec.observed:
            return [*map(int, np.flatnonzero(np.isnan(self.sample.values).any(axis=0)))]
        return sorted({column for pattern in self.patterns for column in pattern.columns})

    def holes_of(self, scenario: Scenario) -> Holes:
        """The data's own, or those of the scenario, with `test_mechanism`'s in the test rows."""
        if (
            scenario.mechanism is None
            or scenario.mechanism == "observed"
            or not scenario.proportion
        ):
            return Holes(np.isnan(self.sample.values), random_after_all=False)
        holes = self.holes(scenario.mechanism, scenario.proportion)
        if (later := self.task.spec.test_mechanism) is None:
            return holes
        tested = self.holes(later, scenario.proportion)
        holes.mask[self.test] = tested.mask[self.test]
        return Holes(holes.mask, holes.random_after_all or tested.random_after_all)

    def holes(self, mechanism: Mechanism, proportion: float) -> Holes:
        """The same for every treatment. A larger proportion keeps a smaller one's holes."""
        values, others = self.sample.values, self.sample.others
        amputer = fit_amputer(
            values[self.train],
            others[self.train],
            self.patterns,
            mechanism=mechanism,
            proportion=proportion,
            shape=self.task.spec.shape,
        )
        rng = self.random(Stream.HOLES, get_args(Mechanism).index(mechanism))
        return Holes(amputer.holes(values, others, rng), bool(amputer.flat))

    def _importance(self, wanted: RelatedColumns) -> Floats:
        """Each feature's importance. For both targets it is the product: each must be high."""
        sample, rows = self.sample, self.train[:IMPORTANCE_ROWS]
        features = sample.features(sample.values[rows])
        importance = np.ones(len(sample.categorical))
        for name, target in (("sensitive", sample.others), ("outcome", sample.outcome)):
            if wanted.related_to in (name, "both"):
                folds = self.folds[:IMPORTANCE_ROWS]
                data = CrossValidation.of(
                    features, sample.categorical, target[rows], folds=folds, queries=features[:0]
                )
                rng = self.random(Stream.IMPORTANCE)
                importance *= forest_importance(
                    data, sample.categorical, trees=IMPORTANCE_TREES, rng=rng
                )
        return importance

"""A fair decision from any model's score, which reads the features and never the group."""

from dataclasses import replace

import numpy as np

from evenhand.methods.alternatives.rules import Rates, Rule
from evenhand.methods.alternatives.scorers import LinearScorer, Scorer
from evenhand.methods.alternatives.search import ladder
from evenhand.methods.alternatives.training import FOLDS, Training
from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.learners.design import Design
from evenhand.methods.learners.models import LinearModel
from evenhand.methods.splits import stratified_folds

RUNGS = 4


class BlindRule:
    """Learns the groups' contrasts once, from values (n, d) with no NaN, for any number of models.

    Groups (n,) are coded from 0, and `queries` (q, d) are the rows to decide.
    """

    def __init__(
        self,
        values: Floats,
        categorical: Flags,
        outcome: Flags,
        groups: Codes,
        *,
        queries: Floats,
        rule: Rule,
        rng: np.random.Generator,
    ) -> None:
        rates = Rates.of(rule, groups, outcome)
        folds = stratified_folds(2 * groups.astype(np.intp) + outcome, FOLDS, rng)
        free = np.zeros(len(categorical), np.intp)
        self._training = Training(values, categorical, free, outcome, groups, rates, folds)
        scorer = LinearScorer(self._training, self._training.contrasts())
        design, directions = self._training.encoding.apply(queries), np.eye(scorer.outputs.shape[1])
        self._contrasts = scorer.outputs[:, 1:]
        self._queries = [scorer.mean(each, 0).decision_function(design) for each in directions[1:]]

    def decide(
        self, held_out: Floats, queries: Floats, max_gap: float, selection_rate: float | None = None
    ) -> Flags:
        """(q,) the most accurate decisions within `max_gap`, or failing that the fairest.

        `held_out` (n,) and `queries` (q,) are the model's log odds, cross-fitted for the first.
        """
        training = replace(self._training, selection_rate=selection_rate)
        outputs = np.column_stack([held_out, self._contrasts])
        best = min(
            ladder(_Given(training, outputs, outputs), max_gap, RUNGS),
            key=lambda each: (max(each.figures.gap, max_gap), -each.figures.accuracy),
        )
        design = Design.of_numbers(np.column_stack([queries, *self._queries]))
        return best.model().decision_function(design) > 0


class _Given(Scorer):
    """Its models read the outputs themselves."""

    def mean(self, direction: Floats, shift: float) -> LinearModel:
        return LinearModel.of(np.r_[shift, direction], "logit")

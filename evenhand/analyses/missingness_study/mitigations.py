"""The product's remedies on a study's arrays: three change the training rows, two the decisions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evenhand.analyses.missingness_study.result import Mitigation
from evenhand.analyses.missingness_study.training import Training
from evenhand.errors import InvalidInput
from evenhand.methods.alternatives.blind_rule import BlindRule
from evenhand.methods.alternatives.rules import Rule
from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.draws import row_keys, uniforms
from evenhand.methods.learners.logistic import fit_log_odds
from evenhand.methods.missing.treatments import UntreatableError
from evenhand.methods.mitigation import rebalancing
from evenhand.methods.mitigation.ranking import Ranking
from evenhand.methods.mitigation.rules import choose_policies
from evenhand.methods.transport.apply import apply_transport
from evenhand.methods.transport.fit import Column, Settings, fit_transport

# How far the rule's rates may differ on the training rows, as by default in `postprocess`.
TOLERANCE = 0.01


def reweigh(training: Training, _: int) -> Training:
    counts = rebalancing.label_counts(
        training.groups, training.outcome, groups=training.group_count
    )
    # No row reads the weight of an outcome that its group lacks.
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = rebalancing.reweigh(counts)
    return replace(training, weights=weights[training.groups, training.outcome.astype(np.intp)])


def massage(training: Training, seed: int) -> Training:
    """Several copies must agree on the labels, so the mean of their log odds ranks the rows."""
    rng, outcome = np.random.default_rng(seed), training.outcome
    scores = np.mean(
        [fit_log_odds(train, training.levels, outcome, rng)(train) for train, _ in training.copies],
        axis=0,
    )
    draws = rng.random(len(scores))
    labels = rebalancing.massage(
        training.groups, outcome, scores, draws, groups=training.group_count
    )
    return replace(training, outcome=labels)


def repair(training: Training, seed: int) -> Training:
    """With the defaults of the kind `repair`, learned from each copy's training rows."""
    if np.ptp(training.groups) == 0:
        raise UntreatableError("All training rows are in one group, and a repair needs two.")
    return replace(training, copies=[_repaired(training, *copy, seed) for copy in training.copies])


def _repaired(
    training: Training, train: Floats, queries: Floats, seed: int
) -> tuple[Floats, Floats]:
    columns, both = [], np.concatenate([train, queries], dtype=np.float64).T.copy()
    for number, (values, levels) in enumerate(zip(both, training.levels, strict=True)):
        known = values[: len(train)]
        if levels:
            # The repair wants codes from the commonest to the rarest, and no model minds.
            order = np.argsort(-np.bincount(known.astype(np.intp), minlength=levels), kind="stable")
            values[:] = np.argsort(order)[values.astype(np.intp)]
        whole = not levels and (known == np.rint(known)).all()
        columns.append(Column(str(number), known, levels or None, 0 if whole else None))
    groups = np.concatenate([training.groups, training.query_groups], dtype=np.int32)
    strata, shape = np.zeros_like(groups), (1, training.group_count)
    transport, steps = fit_transport(
        columns, groups[: len(train)], strata[: len(train)], shape, Settings(), seed=seed
    )
    features = [step.feature for step in steps]
    # The fit's own draws come from the row numbers that start at 0.
    keys = row_keys(np.concatenate([training.rows, training.query_rows]) + np.int64(2**62), seed)
    both[features], _ = apply_transport(
        transport,
        [both[feature] for feature in features],
        groups,
        strata,
        keys,
        names=[*map(str, features)],
        strength=1,
    )
    return both.T[: len(train)], both.T[len(train) :]


BEFORE_FITTING: dict[Mitigation, Callable[[Training, int], Training]] = {
    "reweigh": reweigh,
    "massage": massage,
    "repair": repair,
}
"""Each takes a seed."""


class Scores(NamedTuple):
    """A tuned model's log odds or margins."""

    held_out: Floats
    queries: Floats
    share: float | None
    """The share of all rows to select, if not the most accurate one."""


@dataclass(frozen=True)
class Rules:
    """Decisions (q,) that meet a rule on the training rows' held-out scores, with no new fit."""

    training: Training
    rule: Rule
    seed: int

    def thresholds(self, scores: Scores) -> Flags:
        """A cutoff for each group."""
        training = self.training
        present: Codes = np.unique(training.groups)
        if not np.isin(training.query_groups, present).all():
            raise UntreatableError("A group has no training row to set its threshold by.")
        members = [training.groups == group for group in present]
        rankings = [Ranking(scores.held_out[own], training.outcome[own]) for own in members]
        policies = choose_policies(
            self.rule, rankings, None, tolerance=TOLERANCE, share=scores.share
        )
        chances = np.empty(len(scores.queries))
        for group, policy in zip(present, policies, strict=True):
            own = training.query_groups == group
            chances[own] = policy.chances(scores.queries[own])
        return uniforms(row_keys(training.query_rows, self.seed), "decision") < chances

    def alternatives(self, scores: Scores) -> Flags:
        """One cutoff, on the score plus what the features tell of the group."""
        return self._blind.decide(scores.held_out, scores.queries, TOLERANCE, scores.share)

    @cached_property
    def _blind(self) -> BlindRule:
        training = self.training
        train, queries = training.copies[0]
        try:
            return BlindRule(
                train,
                np.array(training.levels) > 0,
                training.outcome,
                training.groups,
                queries=queries,
                rule=self.rule,
                rng=np.random.default_rng(self.seed),
            )
        except InvalidInput as error:
            raise UntreatableError(str(error)) from None

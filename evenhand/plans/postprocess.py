"""A stored post-processor: a linear score, and each group's way from the score to a decision."""

from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, model_validator

from evenhand.errors import InvalidInput
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.learners.linear import LinearScore
from evenhand.methods.mitigation.cutoffs import Cutoff, Policy, Rule
from evenhand.model import Model
from evenhand.plans.features import Feature, read_matrix
from evenhand.plans.plan import Kept, OnUnknown, Plan, Transformed, require_scored
from evenhand.tables import UNSEEN, Partition, Table
from evenhand.tables.unknown import means_unknown

SCORE, DECISION = "adjusted_score", "adjusted_decision"

Method = Literal["subgroup", "instantaneous", "thresholds", "reject_option"]
Chance = Annotated[float, Field(ge=0, le=1)]


class Threshold(Model):
    score: float
    """Scores on its favorable side pass."""
    tie_chance: Chance
    """The chance of passing for a row with exactly this score."""
    weight: Chance
    """The chance that this threshold is the one applied."""


class Decider(Model):
    """A random mix of thresholds and of accepting outright. Whatever weight is left rejects."""

    thresholds: Annotated[list[Threshold], Field(max_length=2)]
    outright: Chance
    """The chance of a favorable decision whatever the score."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.outright + sum(threshold.weight for threshold in self.thresholds) > 1 + 1e-9:
            raise InvalidInput("`outright` and the thresholds' weights add up to more than 1.")
        return self

    @classmethod
    def of(cls, policy: Policy, sign: float) -> Self:
        """`sign` turns the policy's signed score back into the score."""
        thresholds = [
            Threshold(score=sign * score, tie_chance=tie_chance, weight=weight)
            for score, tie_chance, weight in policy.cutoffs
        ]
        return cls(thresholds=thresholds, outright=policy.outright)

    def policy(self, sign: float) -> Policy:
        cutoffs = (Cutoff(sign * t.score, t.tie_chance, t.weight) for t in self.thresholds)
        return Policy(tuple(cutoffs), self.outright)


class Scorer(Model):
    intercept: float
    terms: list[float | list[float]]
    """For each feature, a number's slope or the effect of each of a category's values."""

    @classmethod
    def of(cls, score: LinearScore) -> Self:
        terms = [np.asarray(term).tolist() for term in score.terms]
        return cls(intercept=score.intercept, terms=terms)

    def linear(self) -> LinearScore:
        terms = (np.array(term) if isinstance(term, list) else term for term in self.terms)
        return LinearScore(self.intercept, tuple(terms))


class UnknownGroup(Model):
    """For someone whose group is not known: a score and a threshold that need none."""

    scorer: Scorer
    decider: Decider


class PostprocessPlan(Plan):
    """Adds `adjusted_score` and `adjusted_decision`. Both are null where an input is missing."""

    decision_column: ClassVar[str | None] = DECISION

    type: Literal["postprocess"] = "postprocess"
    method: Method
    rule: Rule
    partition: Partition | None
    """Null where everyone has the same score and the same threshold."""
    features: Annotated[list[Feature], Field(min_length=1)]
    ranges: list[tuple[float, float]]
    """The least and greatest value, or code, of each feature at the fit."""
    favorable: Literal["high", "low"]
    """Which end of the score is good for the person."""
    scorers: list[Scorer]
    """One for each group, or one for all."""
    deciders: list[Decider]
    """One for each group, or one for all."""
    unknown_group: UnknownGroup | None = None
    """Only if the plan's data had such rows. Without it, a blank is an unseen group."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, parts in (("scorers", self.scorers), ("deciders", self.deciders)):
            if len(parts) not in (1, self._groups):
                raise InvalidInput(f"`{name}` needs one entry for each group, or one for all.")
        if len(self.ranges) != len(self.features) or any(low > high for low, high in self.ranges):
            raise InvalidInput("`ranges` needs a least and a greatest value for each feature.")
        shapes = [() if feature.levels == 0 else (feature.levels,) for feature in self.features]
        scorers = [*self.scorers, self.unknown_group.scorer] if self.unknown_group else self.scorers
        if any([np.shape(term) for term in scorer.terms] != shapes for scorer in scorers):
            raise InvalidInput(
                "A scorer's `terms` need a slope for each number, and an effect for each value of "
                "each category."
            )
        return self

    @property
    def partitions(self) -> list[Partition]:
        return [self.partition] if self.partition else []

    @property
    def inputs(self) -> list[str]:
        names = [feature.column for feature in self.features]
        if self.partition:
            names += [attribute.column for attribute in self.partition.attributes]
        return list(dict.fromkeys([*names, self.id_column] if self.id_column else names))

    def transform(self, batch: Table, *, seed: int, on_unknown: OnUnknown) -> Transformed:
        from evenhand.methods.draws import uniforms  # Numba is slow to import

        keep = on_unknown == "keep"
        group = self._assign(batch, keep_unseen=keep)
        values = read_matrix(batch, self.features, keep_unseen=keep)
        causes = [Kept(group == UNSEEN, self.partition)] if self.partition else []
        out_of_range = 0
        for feature, column, (low, high) in zip(self.features, values.T, self.ranges, strict=True):
            lacking = np.isnan(column)
            if feature.levels:
                lacking |= column == UNSEEN
            else:
                out_of_range += int(np.count_nonzero((column < low) | (column > high)))
            causes.append(Kept(lacking, feature.column))
        undecided = np.logical_or.reduce([cause.rows for cause in causes])
        rows_kept = int(np.count_nonzero(undecided))

        scores, chances = self._score(values, np.where(undecided, len(self._by_group), group))
        require_scored(batch, ~(np.isfinite(scores) | undecided))
        decisions = pl.Series(DECISION, uniforms(self.row_keys(batch, seed), DECISION) < chances)
        return Transformed(
            [pl.Series(SCORE, scores, nan_to_null=True), decisions.set(pl.Series(undecided), None)],
            rows_kept=rows_kept,
            out_of_range=out_of_range,
            causes=causes if rows_kept else (),
            unknown_group=int(np.count_nonzero((group == self._groups) & ~undecided)),
        )

    def _assign(self, batch: Table, *, keep_unseen: bool) -> NDArray[np.int32]:
        """(n,) each row's place in `_by_group`, or UNSEEN."""
        if self.partition is None:
            return np.zeros(batch.height, np.int32)
        group = self.partition.assign(batch, keep_unseen=keep_unseen or bool(self.unknown_group))
        if self.unknown_group and (unseen := group == UNSEEN).any():
            unknown = unseen & _is_unknown(self.partition, batch)
            group[unknown] = self._groups
            if not keep_unseen and (unseen & ~unknown).any():
                self.partition.assign(batch.without(unknown, "unknown group"), keep_unseen=False)
        return group

    def _score(self, values: Floats, group: NDArray[np.int32]) -> tuple[Floats, Floats]:
        """Each row's score and chance, (n,). Rows whose group is past the last get NaN."""
        scores, chances = np.full((2, len(group)), np.nan)
        groups = len(self._by_group)
        counts = np.bincount(group, minlength=groups)
        ends = np.cumsum(counts)
        order = np.argsort(group.astype(np.min_scalar_type(groups)), kind="stable")
        with np.errstate(over="ignore", invalid="ignore"):
            for code in np.flatnonzero(counts[:groups]):
                rows = order[ends[code] - counts[code] : ends[code]]
                score, policy = self._by_group[code]
                scores[rows] = scored = score(values.T.take(rows, axis=1).T)
                chances[rows] = policy.chances(self._sign * scored)
        return scores, chances

    @property
    def _groups(self) -> int:
        return len(self.partition.groups) if self.partition else 1

    @property
    def _sign(self) -> float:
        return 1.0 if self.favorable == "high" else -1.0

    @cached_property
    def _by_group(self) -> list[tuple[LinearScore, Policy]]:
        """Each group's score and policy, and last those for an unknown group."""
        scores = [scorer.linear() for scorer in self.scorers]
        policies = [decider.policy(self._sign) for decider in self.deciders]
        pairs = [
            (scores[code % len(scores)], policies[code % len(policies)])
            for code in range(self._groups)
        ]
        if unknown := self.unknown_group:
            pairs.append((unknown.scorer.linear(), unknown.decider.policy(self._sign)))
        return pairs


def _is_unknown(partition: Partition, batch: Table) -> Flags:
    """Where an attribute is blank or says that it is not known, in words that may be new."""
    unknown = np.zeros(batch.height, np.bool_)
    for attribute in partition.attributes:
        codes, names = attribute.values(batch)
        says_so = [attribute.unknown != [] and means_unknown(name) for name in names]
        unknown |= np.array([*says_so, True])[codes]
    return unknown

"""The one combination to recommend, if the evidence singles out any.

Monte Carlo error vanishes with more repetitions, while the luck of who is in the data does not. So
a gain must pass the corrected resampled t-test (Nadeau and Bengio, 2003), in which the mean of J
repetitions has the variance s^2 (1 / J + test rows / training rows), with Bonferroni's correction
for all the combinations that were tried.
"""

import math
from collections import defaultdict
from itertools import compress
from typing import NamedTuple, get_args

import numpy as np

from evenhand.analyses.missingness_study.best import Figures, best, clearly_positive, unbeaten
from evenhand.analyses.missingness_study.result import (
    CONSTANT_FILLS,
    MIN_REPETITIONS,
    Mitigation,
    Obstacle,
    Recommendation,
    Treatment,
)
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.metrics.counts import divide

# Smaller changes are no reason to choose, however sure: a point of a gap, and this share of the
# objective.
LEAST_GAP = 0.01
LEAST_UTILITY = 0.005
# Deciding at random closes any gap, so a model must keep this share of its Matthews correlation.
LEAST_SKILL_KEPT = 0.5


class Option(NamedTuple):
    """In the order in which a plainer one comes first."""

    mitigation: int
    fairness: float
    treatment: int
    model: str


def recommend(figures: Figures) -> Recommendation | Obstacle:
    spec, repetitions = figures.measures.spec, len(figures.gap)
    if repetitions < MIN_REPETITIONS:
        return "few_repetitions"
    if not figures.has_enough_rows:
        return "few_rows"
    widen = math.sqrt(1 + repetitions * spec.test_share / (1 - spec.test_share))
    conditions = _useful(figures, widen)
    if not conditions:
        return "no_useful_model"
    contest = _Contest(figures, conditions, widen)
    if not contest.tried:
        return "nothing_to_compare"
    fairer, better = contest.gains()
    worth_its_price = fairer & contest.affordable()
    widens, lowers = contest.harms()
    worthwhile = (worth_its_price | (better & ~lowers)) & ~widens
    helpful = worthwhile & contest.unrivalled()
    if not helpful.any():
        return "too_costly" if ((fairer | better) & ~worthwhile).any() else "no_clear_gain"
    chosen = contest.choose(helpful)
    combination = figures.combination(contest.places[chosen])
    return Recommendation(
        combination=combination,
        instead_of=figures.combination(contest.places[contest.plain[chosen]]),
        gain="gap" if worth_its_price[chosen] else "objective",
        as_good=contest.as_good(chosen),
        imputer=spec.imputer(combination.treatment, combination.fairness),
    )


class _Contest:
    """k options, each set against the plainest of its model. Flags are (k,)."""

    def __init__(self, figures: Figures, conditions: dict[Option, list[int]], widen: float) -> None:
        self._figures, self._widen = figures, widen
        self._confidence = figures.measures.spec.confidence
        self.options = sorted(conditions)
        self.places = np.array([conditions[option] for option in self.options])
        models = [option.model for option in self.options]
        self.plain = np.array([models.index(model) for model in models])
        self.tried = len(models) - len(set(models))
        # Each is (repetitions, k, kinds of holes), and higher is better.
        self._parity, self._utility = -figures.gap[:, self.places], figures.utility[:, self.places]
        least_utility = LEAST_UTILITY * np.abs(self._utility.mean(axis=(0, 2))[self.plain])
        self._criteria = (
            (self._parity, np.full(len(models), LEAST_GAP)),
            (self._utility, least_utility),
        )

    def gains(self) -> list[Flags]:
        """In the gap and in the objective."""
        strict = 1 - (1 - self._confidence) / (2 * self.tried)
        return [
            _by_at_least((own - own[:, self.plain]).mean(axis=2), least, strict, self._widen)
            for own, least in self._criteria
        ]

    def harms(self) -> list[Flags]:
        """The same, under any one kind of holes: nobody knows which kind they have."""
        return [
            np.any(_by_at_least(own[:, self.plain] - own, least[:, None], self._confidence), axis=1)
            for own, least in self._criteria
        ]

    def affordable(self) -> Flags:
        """Whether a narrower gap is worth what it costs, and more than levelling would give."""
        overall, plain, gap = self._figures.overall, self.plain, -self._parity
        accuracy, skill = (
            overall[m][:, self.places].mean(axis=(0, 2)) for m in ("accuracy", "mcc")
        )
        cheap = accuracy[plain] - accuracy <= (gap[:, plain] - gap).mean(axis=(0, 2))
        selected = overall["selection_rate"][:, self.places]
        beyond = gap[:, plain] * _left_by_levelling(selected[:, plain], selected) - gap
        earned = _by_at_least(beyond.mean(axis=2), LEAST_GAP, self._confidence, self._widen)
        return np.asarray(cheap & earned & (skill >= LEAST_SKILL_KEPT * skill[plain]))

    def unrivalled(self) -> Flags:
        """Among the best, and not outdone by another model that needs no remedy at all."""
        kept = unbeaten(self._utility.mean(axis=2), -self._parity.mean(axis=2), self._confidence)
        kept &= np.isin(self.places, best(self._figures)).any(axis=1)
        for rival in np.unique(self.plain).tolist():
            kept &= ~np.any(self._behind(rival), axis=0) | np.any(self._behind(rival, -1), axis=0)
        return kept

    def choose(self, among: Flags) -> int:
        """The narrowest gaps, of those the best objectives, and of those the least involved."""
        for place, (own, _) in enumerate(self._criteria):
            leader = int(np.where(among, own.mean(axis=(0, 2)), -np.inf).argmax())
            among = among & ~self._behind(leader)[place]
        gaps = -self._parity.mean(axis=(0, 2))
        front = [*map(int, np.flatnonzero(among))]
        return min(front, key=lambda at: (*_effort(self.options[at]), gaps[at]))

    def as_good(self, chosen: int) -> list[Treatment]:
        own = self.options[chosen]
        return [
            get_args(Treatment)[option.treatment]
            for option in compress(self.options, ~np.any(self._behind(chosen), axis=0))
            if option != own and option._replace(treatment=own.treatment) == own
        ]

    def _behind(self, leader: int, sign: int = 1) -> list[Flags]:
        """Those clearly worse than it, or with -1 better, in the gap and in the objective."""
        return [
            _by_at_least(
                sign * (own[:, [leader]] - own).mean(axis=2), least, self._confidence, self._widen
            )
            for own, least in self._criteria
        ]


def _useful(figures: Figures, widen: float) -> dict[Option, list[int]]:
    """The conditions of each option whose models are sound under all holes, and beat chance.

    The test rows have holes, as later rows will, unless that leaves nothing to compare.
    """
    spec = figures.measures.spec
    on: dict[str, dict[Option, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, names in figures.contenders.items():
        option = Option(
            get_args(Mitigation).index(names["mitigation"]),
            0 if names["treatment"] in CONSTANT_FILLS else names["fairness"] or 0,
            get_args(Treatment).index(names["treatment"]),
            names["model"],
        )
        on[names["test_set"]][option].append(place)
    options = on["imputed" if len(on["imputed"]) > len(spec.models) else "complete"]
    sound, skill = figures.sound, figures.overall["mcc"]
    return {
        option: places
        for option, places in options.items()
        if sound[places].all()
        and clearly_positive(skill[:, places].mean(axis=1), spec.confidence, widen=widen)
    }


def _left_by_levelling(before: Floats, after: Floats) -> Floats:
    """The share of any gap that is left when decisions are overturned at random, all one way,
    until the selection rate has made this move. Narrowing a gap so far is no achievement."""
    return np.asarray(np.fmin(divide(after, before), divide(1 - after, 1 - before)))


def _by_at_least(
    changes: Floats, least: Floats | float, confidence: float, widen: float = 1
) -> Flags:
    """Whether each mean change is clearly positive, and large enough to matter."""
    large: Flags = changes.mean(axis=0) >= least
    return large & clearly_positive(changes, confidence, widen=widen)


def _effort(option: Option) -> tuple[float, bool, bool, int]:
    """Of options that do as well, the least involved wins, but one that drops rows comes last."""
    return option.fairness, option.mitigation > 0, option.treatment == 0, option.treatment

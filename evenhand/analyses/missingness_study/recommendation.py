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
LEAST_MERIT = 0.005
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
    options = sorted(conditions)
    places = np.array([conditions[option] for option in options])
    plain = np.array([[o.model for o in options].index(option.model) for option in options])
    if not (tried := int((plain != np.arange(len(options))).sum())):
        return "nothing_to_compare"

    # Each is (repetitions, options, kinds of holes).
    gap, merit = figures.gap[:, places], figures.merit[:, places]
    narrowed, raised = gap[:, plain] - gap, merit - merit[:, plain]
    least_merit = LEAST_MERIT * np.abs(merit.mean(axis=(0, 2))[plain])
    strict = 1 - (1 - spec.confidence) / (2 * tried)
    fairer = _by_at_least(narrowed.mean(axis=2), LEAST_GAP, strict, widen)
    better = _by_at_least(raised.mean(axis=2), least_merit, strict, widen)
    accuracy, skill = (figures.overall[m][:, places].mean(axis=(0, 2)) for m in ("accuracy", "mcc"))
    affordable = accuracy[plain] - accuracy <= narrowed.mean(axis=(0, 2))
    affordable &= skill >= LEAST_SKILL_KEPT * skill[plain]
    selected = figures.overall["selection_rate"][:, places]
    blunted = gap[:, plain] * _left_by_levelling(selected[:, plain], selected)
    affordable &= _by_at_least((blunted - gap).mean(axis=2), LEAST_GAP, spec.confidence, widen)
    # Nobody knows which kind of holes they have, so harm under any one of them rules an option out.
    widens = _by_at_least(-narrowed, LEAST_GAP, spec.confidence).any(axis=1)
    lowers = _by_at_least(-raised, least_merit[:, None], spec.confidence).any(axis=1)
    gap, merit = gap.mean(axis=2), merit.mean(axis=2)
    worthwhile = ((fairer & affordable) | (better & ~lowers)) & ~widens
    listed = np.isin(places, best(figures)).any(axis=1)
    helpful = worthwhile & listed & unbeaten(merit, gap, spec.confidence)
    if not helpful.any():
        return "too_costly" if ((fairer | better) & ~worthwhile).any() else "no_clear_gain"

    def trails(figure: Floats, leader: int, least: Floats | float) -> Flags:
        return _by_at_least(figure[:, [leader]] - figure, least, spec.confidence, widen)

    criteria: list[tuple[Floats, Floats | float]] = [(-gap, LEAST_GAP), (merit, least_merit)]
    for figure, least in criteria:
        helpful &= ~trails(
            figure, int(np.where(helpful, figure.mean(axis=0), -np.inf).argmax()), least
        )
    front = np.flatnonzero(helpful).tolist()
    chosen = min(front, key=lambda at: (*_effort(options[at]), gap[:, at].mean()))
    combination = figures.combination(places[chosen])
    own, treatments = options[chosen], get_args(Treatment)
    worse = np.any([trails(figure, chosen, least) for figure, least in criteria], axis=0)
    alike = [o for o in compress(options, ~worse) if o._replace(treatment=own.treatment) == own]
    return Recommendation(
        combination=combination,
        instead_of=figures.combination(places[plain[chosen]]),
        gain="gap" if fairer[chosen] and affordable[chosen] else "objective",
        as_good=[treatments[option.treatment] for option in alike if option != own],
        imputer=spec.imputer(combination.treatment, combination.fairness),
    )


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

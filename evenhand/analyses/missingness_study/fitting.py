"""Every mitigation and model on one training set, with no model fitted twice."""

from collections.abc import Iterator
from typing import get_args

import numpy as np
from scipy.special import logit

from evenhand.analyses.missingness_study.grids import ModelName
from evenhand.analyses.missingness_study.mitigations import BEFORE_FITTING, Rules, Scores
from evenhand.analyses.missingness_study.models import LEARNERS, thresholds
from evenhand.analyses.missingness_study.repetition import Repetition, Stream
from evenhand.analyses.missingness_study.result import Mitigation
from evenhand.analyses.missingness_study.training import Training
from evenhand.analyses.missingness_study.units import Run, fits
from evenhand.methods.arrays import Flags
from evenhand.methods.learners.newton import NoConvergenceError
from evenhand.methods.learners.tuning import GridScores, Tuned, averaged, tune
from evenhand.methods.missing.treatments import UntreatableError

Decided = tuple[Run, Flags | None]
"""A run that has no counts yet, and its decisions for the queries if it gave a model."""

# A forest's scores reach 0 and 1, whose log odds are infinite.
LEAST_CHANCE = 1e-3


def decide(repetition: Repetition, training: Training) -> list[Decided]:
    """In the order of `fits(spec)`."""
    spec = repetition.task.spec
    own_fits = [[each] for each in spec.mitigations if each in BEFORE_FITTING]
    one_fit = [each for each in spec.mitigations if each not in BEFORE_FITTING]
    found: dict[tuple[Mitigation, ModelName], Decided] = {}
    for mitigations in filter(None, [one_fit, *own_fits]):
        try:
            found.update(_on_the_same_fits(repetition, training, mitigations))
        except (UntreatableError, NoConvergenceError) as error:
            failed = [fit for fit in fits(spec) if fit[0] in mitigations]
            found |= {fit: (Run(reason=str(error)), None) for fit in failed}
    return [found[fit] for fit in fits(spec)]


def _on_the_same_fits(
    repetition: Repetition, training: Training, mitigations: list[Mitigation]
) -> Iterator[tuple[tuple[Mitigation, ModelName], Decided]]:
    spec, seed = repetition.task.spec, int(repetition.random(Stream.MITIGATION).integers(2**32))
    if change := BEFORE_FITTING.get(mitigations[0]):
        training.require_both_outcomes()
        training = change(training, seed)
    datasets, rules = training.cross_validations(), Rules(training, spec.rule, seed)
    for model in spec.models:
        # Every training set draws the same bootstrap samples, which takes noise out of the shifts.
        rng = repetition.random(Stream.MODEL, get_args(ModelName).index(model))
        try:
            scores = averaged([LEARNERS[model](spec, data, rng) for data in datasets])
        except NoConvergenceError as error:
            yield from (((each, model), (Run(reason=str(error)), None)) for each in mitigations)
            continue
        tuned = tune(
            scores,
            training.outcome,
            training.folds,
            thresholds=thresholds(spec, model),
            objective=spec.goal,
            weights=training.weights,
        )
        for mitigation in mitigations:
            run = Run(setting=tuned.setting, approximations=sorted(scores.approximations))
            decisions: Flags | None = tuned.decisions
            if mitigation in ("thresholds", "alternatives"):
                run.setting = dict(scores.settings[tuned.point])
                given = _tuned_scores(scores, tuned, model, hold_share=spec.objective != "accuracy")
                try:
                    decisions = getattr(rules, mitigation)(given)
                except UntreatableError as error:
                    run, decisions = Run(reason=str(error)), None
            yield (mitigation, model), (run, decisions)


def _tuned_scores(
    scores: GridScores, tuned: Tuned, model: ModelName, *, hold_share: bool
) -> Scores:
    """The rules seek accuracy, so under another objective they keep the share that it selected."""
    held_out, queries = scores.held_out[tuned.point], scores.queries[tuned.point]
    share = np.mean(held_out > float(tuned.setting["threshold"]))
    if model != "svm":
        held_out, queries = (
            logit(LEAST_CHANCE + (1 - 2 * LEAST_CHANCE) * chances)
            for chances in (held_out, queries)
        )
    margin = 0.5 / len(held_out)
    return Scores(
        held_out, queries, float(np.clip(share, margin, 1 - margin)) if hold_share else None
    )

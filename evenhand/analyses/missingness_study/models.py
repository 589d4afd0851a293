"""The learner behind each model, with the settings of a spec."""

from collections.abc import Callable

import numpy as np

from evenhand.analyses.missingness_study.grids import ModelName
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.methods.learners.boosting import boosting_scores
from evenhand.methods.learners.forest import forest_scores
from evenhand.methods.learners.logistic import logistic_scores
from evenhand.methods.learners.problem import Problem, Scores
from evenhand.methods.learners.svm import svm_scores

Learner = Callable[[MissingnessStudySpec, Problem, np.random.Generator], Scores]

LEARNERS: dict[ModelName, Learner] = {
    "logistic": lambda spec, problem, _: logistic_scores(problem, **dict(spec.logistic)),
    "forest": lambda spec, problem, rng: forest_scores(problem, **dict(spec.forest), rng=rng),
    "boosting": lambda spec, problem, _: boosting_scores(problem, **dict(spec.boosting)),
    "svm": lambda spec, problem, rng: svm_scores(problem, **dict(spec.svm), rng=rng),
}


def thresholds(spec: MissingnessStudySpec, model: ModelName) -> list[float]:
    """An SVM's scores are not probabilities: its class weight moves the cut instead."""
    return [0.0] if model == "svm" else spec.thresholds

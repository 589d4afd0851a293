"""How a study is cut into units, and what each sends back.

A trial is one training set of one repetition, with every model. It rebuilds its split and holes
from the seed, which costs next to nothing, so trials share no state and repeat no treatment.
"""

import math
from itertools import product

from pydantic import Field

from evenhand.analyses.missingness_study.result import Evaluation, Scenario
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.limits import enforce
from evenhand.model import Model
from evenhand.tables import Profile

BASELINE = Scenario(mechanism=None, proportion=None, treatment=None)

# Trials of small tables share a unit, so that handing it out costs little beside computing it.
# Work is in table cells times a model's relative cost; this much takes a second or two.
WORK_PER_UNIT = 3_000_000
MODEL_COST = {"logistic": 3, "boosting": 4, "forest": 12, "svm": 20}


class Unit(Model):
    repetition: int
    scenarios: list[int]
    """Positions in `scenarios(spec)`."""


class Run(Model):
    """One model on one training set."""

    setting: dict[str, float | str] = Field(default_factory=dict)
    counts: dict[Evaluation, list[list[int]]] = Field(default_factory=dict)
    """Confusion counts (groups, 4) for each test set."""
    approximations: list[str] = Field(default_factory=list)
    reason: str | None = None
    """Why there is no model."""


class Trial(Model):
    repetition: int
    scenario: int
    columns: list[str] = Field(default_factory=list)
    """Those with holes."""
    missing_rates: list[float] = Field(default_factory=list)
    """(groups,)"""
    random_after_all: bool = False
    """Whether a pattern's driver was constant, which makes its holes MCAR."""
    training_rows: int = 0
    msie: list[float | None] | None = None
    """(groups,)"""
    before: dict[str, list[int]] = Field(default_factory=dict)
    after: dict[str, list[int]] = Field(default_factory=dict)
    """The holed columns' histograms."""
    runs: list[Run] = Field(default_factory=list)
    """In the order of the spec's models."""


class Part(Model):
    trials: list[Trial]


def scenarios(spec: MissingnessStudySpec) -> list[Scenario]:
    """The baseline, then every other training set of a repetition."""
    grid = product(spec.mechanisms, spec.proportions, spec.treatments)
    return [BASELINE, *(Scenario(mechanism=m, proportion=p, treatment=t) for m, p, t in grid)]


def evaluations(scenario: Scenario) -> list[Evaluation]:
    return ["complete"] if scenario.treatment in (None, "listwise") else ["complete", "imputed"]


def split(spec: MissingnessStudySpec, profile: Profile) -> list[Unit]:
    """Repetition by repetition, so that whole ones finish early and can be previewed."""
    count = len(scenarios(spec))
    work = profile.rows * len(spec.features) * sum(MODEL_COST[model] for model in spec.models)
    units = min(count, math.ceil(count * work / WORK_PER_UNIT))
    enforce(
        "max_units",
        units * spec.repetitions,
        what="Units in the study",
        advice="Ask for fewer repetitions, proportions or treatments.",
    )
    return [
        Unit(repetition=repetition, scenarios=list(range(first, count, units)))
        for repetition in range(spec.repetitions)
        for first in range(units)
    ]

"""How a study is cut into units, and what each sends back.

A trial is one training set of one repetition, with every mitigation and model. It rebuilds its
split and holes from the seed, which costs next to nothing, so units share no state. The trials that
differ only in `fairness` stay in one unit, so no treatment is repeated.
"""

import math
from collections.abc import Iterable
from itertools import groupby, product
from typing import Any

from pydantic import Field

from evenhand.analyses.missingness_study.grids import ModelName
from evenhand.analyses.missingness_study.result import Evaluation, Mitigation, Scenario
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.limits import enforce
from evenhand.model import Model
from evenhand.tables import Profile

# Trials of small tables share a unit, so that handing it out costs little beside computing it.
# Work is in table cells times a model's relative cost; this much takes a second or two.
WORK_PER_UNIT = 3_000_000
MODEL_COST = {"logistic": 3, "boosting": 4, "forest": 12, "svm": 20}


class Unit(Model):
    repetition: int
    scenarios: list[int]
    """Positions in `scenarios(spec)`."""


class Run(Model):
    """One mitigation and model on one training set."""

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
    missing_rates: list[float | None] = Field(default_factory=list)
    """(groups,)"""
    random_after_all: bool = False
    """Whether a pattern's driver was constant, which makes its holes MCAR."""
    training_rows: int = 0
    msie: list[float | None] | None = None
    """(groups,)"""
    overall_msie: float | None = None
    ordinary_msie: float | None = None
    """Over all groups' fills, and the same before `fairness` moved them."""
    before: dict[str, list[int]] = Field(default_factory=dict)
    after: dict[str, list[int]] = Field(default_factory=dict)
    """The holed columns' histograms."""
    runs: list[Run] = Field(default_factory=list)
    """In the order of `fits(spec)`."""


class Part(Model):
    trials: list[Trial]


def scenarios(spec: MissingnessStudySpec) -> list[Scenario]:
    """The baseline, then every other training set of a repetition."""
    treated: list[tuple[str, float | None]] = [
        (treatment, fairness)
        for treatment in spec.treatments
        for fairness in ([None] if treatment == "listwise" else spec.fairness)
    ]
    rows: list[tuple[Any, ...]]
    if spec.observed:
        rows = [("observed", None, *pair) for pair in dict.fromkeys([("listwise", None), *treated])]
    else:
        grid = product(spec.mechanisms, spec.proportions, treated)
        rows = [(None,) * 4, *((mechanism, share, *pair) for mechanism, share, pair in grid)]
    return [Scenario(**dict(zip(Scenario.model_fields, row, strict=True))) for row in rows]


def by_treatment(spec: MissingnessStudySpec, positions: Iterable[int]) -> list[list[int]]:
    """Positions in `scenarios(spec)`, with those that differ only in `fairness` together."""
    named = [(each.mechanism, each.proportion, each.treatment) for each in scenarios(spec)]
    return [list(steps) for _, steps in groupby(positions, named.__getitem__)]


def fits(spec: MissingnessStudySpec) -> list[tuple[Mitigation, ModelName]]:
    return list(product(spec.mitigations, spec.models))


def evaluations(scenario: Scenario) -> list[Evaluation]:
    if scenario.treatment in (None, "listwise") and scenario.mechanism != "observed":
        return ["complete"]
    return ["complete", "imputed"]


def split(spec: MissingnessStudySpec, profile: Profile) -> list[Unit]:
    """Repetition by repetition, so that whole ones finish early and can be previewed."""
    count = len(scenarios(spec))
    treatments = by_treatment(spec, range(count))
    work = profile.rows * len(spec.features) * sum(MODEL_COST[model] for _, model in fits(spec))
    units = min(len(treatments), math.ceil(count * work / WORK_PER_UNIT))
    enforce(
        "max_units",
        units * spec.repetitions,
        what="Units in the study",
        advice="Ask for fewer repetitions, proportions or treatments.",
    )
    return [
        Unit(
            repetition=repetition,
            scenarios=[s for steps in treatments[first::units] for s in steps],
        )
        for repetition in range(spec.repetitions)
        for first in range(units)
    ]

"""A unit is one way of searching, with the candidates that it gives."""

from functools import partial

from evenhand.analyses.alternatives.result import Method, Point
from evenhand.analyses.alternatives.spec import AlternativesSpec
from evenhand.methods.alternatives.rules import Family
from evenhand.model import Model
from evenhand.tables import Profile

# Each dropped feature costs a fit of all the others, so of many only a few are tried.
MANY_FEATURES, FEW_DROPPED = 30, 10


class Search(Model):
    method: Method
    models: list[Family]
    dropped: str | None = None
    suspect: int | None = None
    """In place of `dropped`: its rank among the features, by the gap that each makes alone."""


class Part(Model):
    """Figures only. A fit is repeatable, so the one that is chosen is made again."""

    points: list[Point]


def split(spec: AlternativesSpec, profile: Profile) -> list[Search]:
    dropped = partial(Search, method="dropped", models=spec.models)
    without = [dropped(dropped=name) for name in spec.features if len(spec.features) > 1]
    if len(without) > MANY_FEATURES:
        without = [dropped(suspect=rank) for rank in range(FEW_DROPPED)]
    return [
        Search(method="plain", models=spec.models),
        *(Search(method="constrained", models=[family]) for family in spec.models),
        Search(method="reweighed", models=spec.models),
        *without,
    ]

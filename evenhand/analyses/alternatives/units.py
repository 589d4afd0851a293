"""A unit is one way of searching, with the candidates that it gives."""

from evenhand.analyses.alternatives.result import Method, Point
from evenhand.analyses.alternatives.spec import AlternativesSpec
from evenhand.methods.alternatives.rules import Family
from evenhand.model import Model
from evenhand.tables import Profile


class Search(Model):
    method: Method
    models: list[Family]
    dropped: str | None = None


class Part(Model):
    """Figures only. A fit is repeatable, so the one that is chosen is made again."""

    points: list[Point]


def split(spec: AlternativesSpec, profile: Profile) -> list[Search]:
    droppable = spec.features if len(spec.features) > 1 else []
    return [
        Search(method="plain", models=spec.models),
        *(Search(method="constrained", models=[family]) for family in spec.models),
        Search(method="reweighed", models=spec.models),
        *(Search(method="dropped", models=spec.models, dropped=name) for name in droppable),
    ]

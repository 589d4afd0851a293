"""A unit is one fit: a repetition's split, at one research size, on one grid."""

from itertools import product

from evenhand.analyses.repair.spec import Supports
from evenhand.analyses.repair_study.spec import RepairStudySpec, ResearchSize
from evenhand.limits import enforce
from evenhand.model import Model
from evenhand.tables import Profile

Pair = tuple[float | None, float | None]
"""Before and after."""


class Trial(Model):
    repetition: int
    research_size: ResearchSize
    supports: Supports


class FeatureFigures(Model):
    kld: Pair
    distance: Pair
    damage: float | None


class Figures(Model):
    recoverability: Pair
    worse_for_some: bool = False
    features: list[FeatureFigures]


class Part(Trial):
    research_rows: int
    research: Figures
    archive: Figures
    is_identity: bool = False
    timings: tuple[float, float]
    """Processor seconds to fit, and to repair a million rows."""


def split(spec: RepairStudySpec, profile: Profile) -> list[Trial]:
    enforce(
        "max_units",
        spec.repetitions * len(spec.research_sizes) * len(spec.supports),
        what="Fits in this study",
        advice="Ask for fewer `repetitions`, `research_sizes` or `supports`.",
    )
    return [
        Trial(repetition=repetition, research_size=size, supports=supports)
        for repetition, size, supports in product(
            range(spec.repetitions), spec.research_sizes, spec.supports
        )
    ]

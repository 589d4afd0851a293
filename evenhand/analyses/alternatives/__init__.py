"""Search for a less discriminatory model that decides without the group, and store it as a plan."""

from evenhand.analyses.alternatives.result import AlternativesResult
from evenhand.analyses.alternatives.spec import AlternativesSpec
from evenhand.analyses.alternatives.units import Part, Search, split
from evenhand.analyses.kind import Kind, Units, deferred

KIND = Kind(
    summary="Search for a model with a smaller gap that needs nobody's group to decide.",
    spec=AlternativesSpec,
    result=AlternativesResult,
    example={
        "kind": "alternatives",
        "name": "screen",
        "sensitive": ["sex"],
        "features": ["experience", "test_score", "hours", "degree", "department"],
        "outcome": {"column": "hired", "favorable": "yes"},
        "prediction": {"column": "shortlisted", "favorable": "yes"},
        "rule": "demographic_parity",
        "max_gap": 0.1,
    },
    combine=deferred("evenhand.analyses.alternatives.run:choose"),
    units=Units(
        unit=Search,
        part=Part,
        split=split,
        run=deferred("evenhand.analyses.alternatives.run:search"),
    ),
)

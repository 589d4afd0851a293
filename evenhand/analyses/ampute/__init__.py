"""Make holes in complete data, by a mechanism that is known."""

from evenhand.analyses.ampute.result import AmputeResult
from evenhand.analyses.ampute.spec import AmputeSpec
from evenhand.analyses.kind import Kind, deferred

KIND = Kind(
    summary="Make holes in a dataset, at random or driven by the group or by the value.",
    spec=AmputeSpec,
    result=AmputeResult,
    example={
        "kind": "ampute",
        "sensitive": [{"column": "sex", "reference": "male"}],
        "columns": ["experience", "department"],
        "mechanism": "mar",
        "proportion": 0.3,
    },
    combine=deferred("evenhand.analyses.ampute.run:ampute"),
)

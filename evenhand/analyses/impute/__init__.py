"""Learn an imputer, and store it for later batches."""

from evenhand.analyses.impute.result import ImputeResult
from evenhand.analyses.impute.spec import ImputeSpec
from evenhand.analyses.kind import Kind, deferred

KIND = Kind(
    summary="Learn a plan that fills the missing values of later batches, or draw copies.",
    spec=ImputeSpec,
    result=ImputeResult,
    example={
        "kind": "impute",
        "name": "salaries",
        "features": ["salary", "age", "experience", "degree", "department"],
        "method": "regression",
    },
    combine=deferred("evenhand.analyses.impute.run:impute"),
)

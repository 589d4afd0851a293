"""Make a training set's labels independent of the group, by weights or by changing some."""

from evenhand.analyses.kind import Kind, deferred
from evenhand.analyses.rebalance.result import RebalanceResult
from evenhand.analyses.rebalance.spec import RebalanceSpec

KIND = Kind(
    summary="Reweigh a training set, or change its borderline labels, to give groups equal rates.",
    spec=RebalanceSpec,
    result=RebalanceResult,
    example={
        "kind": "rebalance",
        "sensitive": [{"column": "sex", "reference": "male"}],
        "outcome": {"column": "hired", "favorable": "yes"},
        "features": ["experience", "test_score", "hours", "degree"],
        "method": "massage",
    },
    combine=deferred("evenhand.analyses.rebalance.run:rebalance"),
)

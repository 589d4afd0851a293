"""Applies a stored plan to a dataset of any size."""

from evenhand.analyses.kind import Kind, deferred
from evenhand.analyses.transform.result import TransformResult
from evenhand.analyses.transform.spec import TransformSpec

KIND = Kind(
    summary="Apply a stored plan to a dataset, and keep the result as a new dataset.",
    spec=TransformSpec,
    result=TransformResult,
    example={"kind": "transform", "plan": "hiring"},
    combine=deferred("evenhand.analyses.transform.run:transform"),
)

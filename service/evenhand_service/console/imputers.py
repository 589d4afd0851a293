"""The fills that a missing-data study speaks for, which a click turns into the imputer's form."""

from typing import Any, NamedTuple

from evenhand.analyses.missingness_study.result import Combination
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.errors import NotFound
from evenhand.reports.kinds.missingness_study.names import MITIGATIONS, treatment_name
from evenhand.resources import Job


class Imputer(NamedTuple):
    name: str
    spec: dict[str, Any]
    recommended: bool
    mitigation: str | None
    """What the recommendation needs as well."""


def imputers_of(job: Job) -> list[Imputer]:
    """The recommended one or, with no recommendation, those of the best combinations."""
    result = dict(job.result or {}) if job.kind == "missingness_study" else {}
    advice = result.get("recommendation")
    found: dict[str, Imputer] = {}
    if combinations := [advice["combination"]] if advice else result.get("best"):
        study = MissingnessStudySpec.model_validate(job.spec, extra="ignore")
        for each in map(Combination.model_validate, combinations):
            if spec := study.imputer(each.treatment, each.fairness):
                also = (
                    MITIGATIONS[each.mitigation] if advice and each.mitigation != "none" else None
                )
                found.setdefault(
                    repr(spec), Imputer(treatment_name(each), spec, bool(advice), also)
                )
    return sorted(found.values(), key=lambda each: each.name)


def imputer_of(job: Job, number: int) -> dict[str, Any]:
    """The spec of one of them, counted from 1."""
    imputers = imputers_of(job)
    if not 1 <= number <= len(imputers):
        raise NotFound(f"Job {job.id} has no imputer {number}.")
    return imputers[number - 1].spec

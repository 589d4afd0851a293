"""Who has missing values, and what dropping their rows does."""

from evenhand.analyses.kind import Kind, deferred
from evenhand.analyses.missingness_audit.result import MissingnessAuditResult
from evenhand.analyses.missingness_audit.spec import MissingnessAuditSpec

KIND = Kind(
    summary="Find out which groups have missing values, and what dropping those rows does.",
    spec=MissingnessAuditSpec,
    result=MissingnessAuditResult,
    example={
        "kind": "missingness_audit",
        "sensitive": ["sex"],
        "outcome": {"column": "hired", "favorable": "yes"},
        "features": ["salary", "age", "experience", "department"],
    },
    combine=deferred("evenhand.analyses.missingness_audit.run:audit_missingness"),
)

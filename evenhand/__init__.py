"""Fairness audits, repairs and missing-data studies, in this process and with no server.

Each kind of job is a function. It takes a path or a pandas or Polars frame, and as keywords the
fields of its spec and any reading options. The result is the one that the service gives.

    job = evenhand.audit(frame, sensitive=["sex"], outcome={"column": "hired", "favorable": "yes"})
    job.result.verdict

`evenhand.estimators` fits into scikit-learn, and `evenhand.client` talks to a service.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from evenhand.errors import EvenhandError
from evenhand.version import VERSION as __version__

# The command line imports this package too, so the rest loads at the first call.
if TYPE_CHECKING:
    from collections.abc import Mapping

    from evenhand.analyses.adjusted_gap.result import AdjustedGapResult
    from evenhand.analyses.alternatives.result import AlternativesResult
    from evenhand.analyses.ampute.result import AmputeResult
    from evenhand.analyses.audit.result import AuditResult
    from evenhand.analyses.compare.result import CompareResult
    from evenhand.analyses.forecast.result import ForecastResult
    from evenhand.analyses.impute.result import ImputeResult
    from evenhand.analyses.missingness_audit.result import MissingnessAuditResult
    from evenhand.analyses.missingness_study.result import MissingnessStudyResult
    from evenhand.analyses.postprocess.result import PostprocessResult
    from evenhand.analyses.postprocess_study.result import PostprocessStudyResult
    from evenhand.analyses.rebalance.result import RebalanceResult
    from evenhand.analyses.repair.result import RepairResult
    from evenhand.analyses.repair_study.result import RepairStudyResult
    from evenhand.analyses.scan.result import ScanResult
    from evenhand.analyses.transform.result import TransformResult
    from evenhand.client.exported import ExportedPlan
    from evenhand.client.files import FilePath, Reading
    from evenhand.client.local import LocalJob

__all__ = [
    "EvenhandError",
    "__version__",
    "adjusted_gap",
    "alternatives",
    "ampute",
    "audit",
    "compare",
    "forecast",
    "impute",
    "load_plan",
    "missingness_audit",
    "missingness_study",
    "postprocess",
    "postprocess_study",
    "rebalance",
    "repair",
    "repair_study",
    "run",
    "scan",
    "transform",
]


def run(
    spec: Mapping[str, Any], data: Any, *, progress: bool | None = None, **reading: Unpack[Reading]
) -> LocalJob[Any]:
    """Run a spec of any `kind`. A study shows a bar wherever a person is looking, by default."""
    from evenhand.client.local import run_job

    return run_job(spec, data, reading, progress=progress)


def load_plan(path: FilePath) -> ExportedPlan:
    """The plan in an exported file."""
    from evenhand.client.exported import load_plan

    return load_plan(path)


def audit(data: Any, **fields: Any) -> LocalJob[AuditResult]:
    """Judge a `prediction`, `outcome` or `score` by the groups of `sensitive`."""
    return _run("audit", data, fields)


def compare(data: Any, **fields: Any) -> LocalJob[CompareResult]:
    """Set candidate `models` beside the first, in accuracy and in every gap."""
    return _run("compare", data, fields)


def adjusted_gap(data: Any, **fields: Any) -> LocalJob[AdjustedGapResult]:
    """Measure the gap in a `target` or `outcome` among people alike in the `controls`."""
    return _run("adjusted_gap", data, fields)


def scan(data: Any, **fields: Any) -> LocalJob[ScanResult]:
    """Search the subgroups that `features` describe for a worse `metric`, or a wider gap."""
    return _run("scan", data, fields)


def alternatives(data: Any, **fields: Any) -> LocalJob[AlternativesResult]:
    """Search for a model of the `outcome` that is fairer by `rule`, and reads no group."""
    return _run("alternatives", data, fields)


def repair(data: Any, **fields: Any) -> LocalJob[RepairResult]:
    """Learn a plan that moves `features` until they no longer reveal the `sensitive` group."""
    return _run("repair", data, fields)


def transform(data: Any, **fields: Any) -> LocalJob[TransformResult]:
    """Apply `plan`, a plan or the path of its file, and check the rows for drift."""
    return _run("transform", data, fields)


def repair_study(data: Any, **fields: Any) -> LocalJob[RepairStudyResult]:
    """Measure how a repair of `features` depends on the number of research rows."""
    return _run("repair_study", data, fields)


def postprocess(data: Any, **fields: Any) -> LocalJob[PostprocessResult]:
    """Learn a plan that scores and decides the `outcome` under a fairness `rule`."""
    return _run("postprocess", data, fields)


def postprocess_study(data: Any, **fields: Any) -> LocalJob[PostprocessStudyResult]:
    """Measure how a post-processor depends on the number of training rows."""
    return _run("postprocess_study", data, fields)


def rebalance(data: Any, **fields: Any) -> LocalJob[RebalanceResult]:
    """Reweigh or relabel rows until the `outcome` is independent of the `sensitive` group."""
    return _run("rebalance", data, fields)


def forecast(data: Any, **fields: Any) -> LocalJob[ForecastResult]:
    """Make one forecast of `value` that is fair to each `sensitive` group."""
    return _run("forecast", data, fields)


def missingness_audit(data: Any, **fields: Any) -> LocalJob[MissingnessAuditResult]:
    """Find which values are missing, and whether more so in some `sensitive` group."""
    return _run("missingness_audit", data, fields)


def ampute(data: Any, **fields: Any) -> LocalJob[AmputeResult]:
    """Make holes in complete data, by a known `mechanism`."""
    return _run("ampute", data, fields)


def impute(data: Any, **fields: Any) -> LocalJob[ImputeResult]:
    """Learn a plan that fills the holes in `features`, or draw completed copies for an audit."""
    return _run("impute", data, fields)


def missingness_study(data: Any, **fields: Any) -> LocalJob[MissingnessStudyResult]:
    """Measure how holes and their treatment move a model's accuracy and fairness."""
    return _run("missingness_study", data, fields)


def _run(kind: str, data: Any, keywords: dict[str, Any]) -> LocalJob[Any]:
    from evenhand.client.local import run_keywords

    return run_keywords(kind, data, keywords)

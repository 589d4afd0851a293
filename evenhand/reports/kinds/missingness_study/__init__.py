"""The report of a missing-data study."""

from collections import Counter

from evenhand.analyses.missingness_study.result import MissingnessStudyResult
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.reports.kinds.missingness_study.charts import charts
from evenhand.reports.kinds.missingness_study.finding import finding, headline, subject
from evenhand.reports.kinds.missingness_study.names import PARITY
from evenhand.reports.kinds.missingness_study.tables import tables
from evenhand.reports.report import Report
from evenhand.tables import Group


def report(spec: MissingnessStudySpec, result: MissingnessStudyResult) -> Report:
    group = _focus(result)
    return Report(
        title="Missing-data study",
        subject=subject(spec, result),
        headline=headline(result),
        finding=list(finding(result, group)),
        charts=list(charts(spec, result, group)),
        tables=list(tables(spec, result, group)),
        notes=result.approximations,
        made=[("Dataset of runs", result.runs)],
    )


def _focus(result: MissingnessStudyResult) -> Group:
    """The group to draw: that with the most clear shifts or, failing that, the steadiest gap."""
    shifts = Counter(tuple(shift.group) for shift in result.shifts if shift.group)
    baselines = [cell for cell in result.cells if cell.mechanism is None]
    return min(
        baselines, key=lambda cell: (-shifts[tuple(cell.group)], cell.metrics[PARITY].sd or 1)
    ).group

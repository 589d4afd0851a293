"""The report of a missing-data study."""

from evenhand.analyses.missingness_study.result import MissingnessStudyResult
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.reports.kinds.missingness_study import remedies
from evenhand.reports.kinds.missingness_study.charts import charts
from evenhand.reports.kinds.missingness_study.finding import finding, subject
from evenhand.reports.kinds.missingness_study.headline import headline
from evenhand.reports.kinds.missingness_study.reading import Reading
from evenhand.reports.kinds.missingness_study.tables import tables
from evenhand.reports.report import Report


def report(spec: MissingnessStudySpec, result: MissingnessStudyResult) -> Report:
    reading = Reading(spec, result)
    text, tone = headline(reading)
    return Report(
        title="Missing-data study",
        subject=subject(reading),
        headline=text,
        tone=tone,
        finding=list(finding(reading)),
        charts=[*remedies.charts(reading), *charts(reading)],
        tables=[*remedies.tables(reading), *tables(reading)],
        notes=result.approximations,
        made=[("Dataset of runs", result.runs)],
    )

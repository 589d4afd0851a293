"""The report of a repair."""

from collections.abc import Iterator

from evenhand.analyses.repair.conclusion import GUESSING, judge
from evenhand.analyses.repair.result import RepairResult
from evenhand.analyses.repair.spec import RepairFields, RepairSpec
from evenhand.reports import evidence, evidence_figures
from evenhand.reports.charts import AFTER, BEFORE, Axis, Chart, Guide, Key, Plot, Series
from evenhand.reports.numbers import decimal, percent
from evenhand.reports.report import Report, Tone
from evenhand.reports.tables import Table, yes_or_no
from evenhand.reports.wording import columns_of, level
from evenhand.tables import describe_group
from evenhand.words import series

NO_RATIO = "It needs two groups of 30 held-out rows, and someone selected."


def report(spec: RepairSpec, result: RepairResult) -> Report:
    headline, tone = _headline(spec, result)
    return Report(
        title="Repair plan",
        subject=f"A plan that moves {aim(spec)}",
        headline=headline,
        tone=tone,
        finding=[
            *evidence.finding(result.evidence),
            *_left_alone(result),
            *scope(spec),
            "These figures come from rows that were held out of a trial fit. The stored plan "
            "learned from all the rows, and needs each person’s group whenever it is applied."
            + " It holds exact values of those rows, and so does its export."
            * result.holds_rows,
        ],
        charts=[
            evidence_figures.distribution_chart(result.evidence),
            _trade_off(spec, result),
            evidence_figures.distance_chart(result.evidence),
        ],
        tables=[*evidence_figures.tables(result.evidence), *_tables(result)],
        made=[("Plan made", result.plan)],
    )


def _headline(spec: RepairSpec, result: RepairResult) -> tuple[str, Tone]:
    conclusion, headline = judge(result.evidence), evidence.headline(result.evidence)
    if not any(each.share for each in result.settings):
        if conclusion == "unchanged_reveals":
            return "The plan changes nothing, though the features reveal the group", "concern"
        return (
            "The plan changes nothing: it found no difference beyond chance, but more rows may",
            "inconclusive",
        )
    if conclusion == "unchanged" and spec.strength and result.version > 1:
        # The plan does change rows, though none of those that were held out.
        conclusion = "unmeasured"
        headline = evidence.HEADLINES[conclusion][1]
    if conclusion == "unmeasured":
        headline += "; a plan from so few rows may do harm"
    return headline, evidence.HEADLINES[conclusion][0] if result.version > 1 else "neutral"


def _left_alone(result: RepairResult) -> Iterator[str]:
    if alone := [each.column for each in result.settings if not each.share]:
        yield (
            f"The plan does not repair {series(alone, most=5)}, where it found no difference "
            "beyond chance. That is no proof that they are alike: more rows may show a difference."
        )


def aim(spec: RepairFields) -> str:
    within = f", among people alike in {columns_of(spec.given)}" if spec.given else ""
    partly = f", at {level(spec.strength)} of full strength" if spec.strength < 1 else ""
    return f"{series(spec.features, most=7)} to hide {columns_of(spec.sensitive)}{within}{partly}."


def scope(spec: RepairFields) -> Iterator[str]:
    if spec.given:
        yield (
            "The repair is made and measured only among people alike in "
            f"{columns_of(spec.given)}. Over all rows the features may still reveal the group."
        )


def _trade_off(spec: RepairSpec, result: RepairResult) -> Chart:
    def points(key: Key, *strengths: float) -> Series:
        found = [point for point in result.trade_off if point.strength in strengths]
        x, y = [point.damage for point in found], [point.recoverability for point in found]
        return Series(key, x, y, "curve" if len(strengths) > 1 else "points")

    strengths = [point.strength for point in result.trade_off]
    plot = Plot(
        "",
        Axis("Damage, as the mean over the features", decimal),
        Axis("Recoverability", decimal, guide=Guide(GUESSING, "Guessing")),
        [
            points(Key("Other strengths", BEFORE.colour, "square"), *strengths),
            points(Key("No repair", BEFORE.colour, BEFORE.shape), 0),
            points(Key("This plan", AFTER.colour), spec.strength),
        ],
    )
    return Chart(
        "Recoverability against damage",
        f"From left to right, the strengths {series(map(level, strengths), most=6)}. Lower hides "
        "the group better, and further left keeps the data closer to what it was.",
        [plot] if len(strengths) > 1 else [],
    )


def _tables(result: RepairResult) -> Iterator[Table]:
    if model := result.evidence.model:
        yield Table(
            "A model of the outcome",
            [
                {
                    "Rows": rows,
                    "Accuracy": percent(found.accuracy),
                    "AUC": decimal(found.auc),
                    "Impact ratio": decimal.or_undefined(found.disparate_impact, NO_RATIO),
                }
                for rows, found in (("Unrepaired", model.before), ("Repaired", model.after))
            ],
            "Boosted trees, trained on the trial fit’s rows and judged on the held-out ones. The "
            "impact ratio is the lowest selection rate over the highest, whatever the strata.",
        )
    yield Table(
        "Recoverability by strength",
        [
            {
                "Strength": percent(point.strength),
                "Recoverability": decimal(point.recoverability),
                "Mean damage": decimal(point.damage),
            }
            for point in result.trade_off
        ],
    )
    yield Table(
        "Rows that the plan learned from",
        [
            {
                "Group": describe_group(cell.group),
                "Stratum": describe_group(cell.stratum),
                "Rows": cell.rows,
                "Borrows rows": yes_or_no(cell.borrowed),
            }
            for cell in result.cells
        ],
        "A group that is thin in one stratum borrows its rows from the others, if they fit.",
        most=30,
    )
    yield Table(
        "Settings",
        [
            {
                "Feature": each.column,
                "Share applied": percent(each.share),
                "Smoothing": each.smoothing,
                "Supports": each.supports,
            }
            for each in result.settings
        ],
        "In the order of repair.",
        most=0,
    )

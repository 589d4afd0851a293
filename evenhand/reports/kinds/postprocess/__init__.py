"""The report of a post-processor."""

from collections.abc import Iterator

from evenhand.analyses.postprocess.result import Decisions, HeldOut, PostprocessResult
from evenhand.analyses.postprocess.spec import PostprocessSpec
from evenhand.plans.postprocess import Decider
from evenhand.reports.charts import AFTER, BEFORE, ORANGE, Chart, Key, Row, Rows, foremost
from evenhand.reports.kinds.postprocess.finding import conclude
from evenhand.reports.kinds.postprocess.wording import (
    BASELINES,
    CHARTED,
    judged_by,
    rule_name,
    setting,
)
from evenhand.reports.metrics import METRICS, RULE_RATES
from evenhand.reports.numbers import amount, percent
from evenhand.reports.report import Report
from evenhand.reports.tables import Cell, Table
from evenhand.reports.wording import capital, left_to_tables, level, quoted
from evenhand.tables import describe_group

_TABLED = (*CHARTED, "equal_opportunity", "equalized_odds", "auc")


def report(spec: PostprocessSpec, result: PostprocessResult) -> Report:
    headline, finding = conclude(spec, result)
    return Report(
        title="Post-processor",
        subject=f"New decisions by the method {quoted(result.method)}. "
        + setting(spec, only_a_band=result.method == "reject_option"),
        headline=headline,
        finding=finding,
        charts=list(_charts(spec, result.held_out)),
        tables=list(_tables(result)),
        made=[("Plan made", result.plan), ("Solver", result.solver)],
    )


def _charts(spec: PostprocessSpec, held_out: HeldOut) -> Iterator[Chart]:
    chosen, other = Key("The plan’s rule", AFTER.colour), Key("Other rules", ORANGE, "square")

    gap = judged_by(spec.rule)

    def side_by_side(measure: str) -> Rows:
        title, style = METRICS[measure].with_symbol, METRICS[measure].style
        rows = [Row.of("Before", style(getattr(held_out.before, measure)), BEFORE)]
        rows += [
            Row.of(
                rule_name(each.rule),
                style(getattr(each, measure)),
                chosen if each.rule == spec.rule else other,
            )
            for each in held_out.rules
        ]
        return Rows(title, rows)

    yield Chart(
        "The rules side by side",
        "Every rule on held-out rows. Lower is better in each panel, and narrowing one gap "
        f"often widens another. Lines are {level(spec.confidence)} intervals.",
        [side_by_side(measure) for measure in dict.fromkeys((gap, *CHARTED))],
    )
    pairs = list(zip(held_out.before.groups, held_out.after.groups, strict=True))
    drawn = foremost(pairs, lambda pair: pair[0].count)
    yield Chart(
        "Who gains and who loses",
        "Each group before and after." + left_to_tables(len(drawn), len(pairs), "largest groups"),
        [
            Rows(
                METRICS[rate].name,
                [
                    Row.moving(
                        describe_group(old.group),
                        percent(getattr(old, rate).value),
                        percent(getattr(new, rate).value),
                    )
                    for old, new in drawn
                ],
                include=(),
            )
            for rate in dict.fromkeys((*RULE_RATES[gap], "selection_rate", "accuracy"))
        ],
    )


def _measures(name: str, decisions: Decisions, rule: str) -> dict[str, Cell]:
    tabled = (judged_by(rule), *_TABLED)
    figures = {METRICS[m].with_symbol: METRICS[m].style(getattr(decisions, m)) for m in tabled}
    return {"Rule": name, **figures}


def _tables(result: PostprocessResult) -> Iterator[Table]:
    held_out = result.held_out
    yield Table(
        "Every rule, on held-out rows",
        [
            _measures("Before", held_out.before, result.rule),
            *(
                _measures(
                    rule_name(each.rule) + " (stored)" * (each.rule == result.rule),
                    each,
                    result.rule,
                )
                for each in held_out.rules
            ),
        ],
        f"Before is {BASELINES[held_out.before.source]}. A gap is the highest group’s figure "
        "minus the lowest’s. SP adds the gaps in true and false positive rates, and SF those in "
        "positive and negative predictive values.",
    )
    yield Table(
        "Gains and losses",
        [
            {
                "Group": describe_group(new.group),
                "Rows": new.count,
                "Selected before": percent(old.selection_rate),
                "Selected after": percent(new.selection_rate),
                "Turned favorable": new.gained,
                "Turned unfavorable": new.lost,
                "Accuracy before": percent(old.accuracy),
                "Accuracy after": percent(new.accuracy),
            }
            for old, new in zip(held_out.before.groups, held_out.after.groups, strict=True)
        ],
    )
    yield Table(
        "Error rates by group",
        [
            {"Group": describe_group(new.group)}
            | {
                f"{METRICS[rate].name} {when}": percent(getattr(group, rate))
                for rate in ("tpr", "fpr")
                for when, group in (("before", old), ("after", new))
            }
            for old, new in zip(held_out.before.groups, held_out.after.groups, strict=True)
        ],
        "The shares selected of those with the favorable outcome (true positive), and of those "
        "without it (false positive), on held-out rows.",
    )
    yield Table(
        "Rows that get no decision",
        [
            {"Group": describe_group(each.group), "Rows": each.rows, "Share": percent(each.share)}
            for each in result.undecided
        ],
        "They lack a feature or the score.",
    )
    caption = f"{capital(result.favorable)} scores are favorable."
    unknown: list[dict[str, Cell]] = []
    if result.unknown_group:
        threshold = _thresholds(result.unknown_group, result.favorable)
        blanks = dict.fromkeys(("Base rate", "Selected", "Loss"))
        unknown = [{"Group": "(unknown)", **blanks, "Threshold": threshold}]
        caption += " Someone of unknown group gets one threshold that is set on all rows."
    if result.loss and result.objective_value is not None:
        caption += (
            f" The objective ({result.loss.replace('_', ' ')}) is {amount(result.objective_value)}."
        )
    yield Table(
        "The stored plan",
        [
            {
                "Group": describe_group(group.group),
                "Base rate": percent(group.base_rate),
                "Selected": None if group.selection_rate is None else percent(group.selection_rate),
                "Loss": group.loss,
                "Threshold": _thresholds(group, result.favorable),
            }
            for group in result.groups
        ]
        + unknown,
        caption,
    )
    yield Table(
        "Coefficients",
        [
            {"Group": describe_group(each.group or []), "Term": term, "Coefficient": value}
            for each in result.coefficients
            for term, value in (
                ("(intercept)", each.intercept),
                *sorted(each.numbers.items()),
                *(
                    (f"{column}: {category}", effect)
                    for column, effects in sorted(each.categories.items())
                    for category, effect in sorted(effects.items())
                ),
            )
        ],
        "The score is their sum, with each number’s coefficient times its value.",
        most=30,
    )


def _thresholds(decider: Decider, favorable: str) -> str:
    """Who passes, with every chance that is neither 0 nor 1."""
    side = "above" if favorable == "high" else "below"
    choices = []
    for each in decider.thresholds:
        # Four digits could put a tied score on the wrong side of its own threshold.
        score = f"{each.score:,.7g}".replace("-", "\N{MINUS SIGN}")
        passes = f"{score} or {side}" if each.tie_chance == 1 else f"{side} {score}"
        if 0 < each.tie_chance < 1:
            passes += f", and {score} with a chance of {percent(each.tie_chance)}"
        # A mix lists bare scores, to stay short.
        is_bare = each.weight < 1 - 1e-9 and each.tie_chance == 1
        choices.append((amount(each.score).text if is_bare else passes, each.weight))
    choices += [
        ("accept outright", decider.outright),
        ("reject outright", 1 - decider.outright - sum(weight for _, weight in choices)),
    ]
    choices = [(what, weight) for what, weight in choices if weight > 1e-9]
    if len(choices) == 1:
        return choices[0][0]
    return "at random: " + ", ".join(f"{what} ({percent(weight)})" for what, weight in choices)

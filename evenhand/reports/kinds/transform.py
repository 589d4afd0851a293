"""The report of a batch that went through a stored plan."""

from collections.abc import Iterator

from evenhand.analyses.transform.result import BLANK, UNSEEN, Decisions, KeptRows, TransformResult
from evenhand.analyses.transform.spec import TransformSpec
from evenhand.methods.evidence.drift import MIN_ROWS, TOLERANCE
from evenhand.plans.drift import Drift, FeatureShift, Shift
from evenhand.reports import evidence, evidence_figures
from evenhand.reports.charts import Chart, Row, Rows, foremost
from evenhand.reports.numbers import percent, points
from evenhand.reports.report import Report, Tone
from evenhand.reports.tables import Cell, Table, yes_or_no
from evenhand.reports.wording import left_to_tables, quoted, short, uncapital
from evenhand.tables import describe_group
from evenhand.words import counted, series

MIX = "the mix of groups and strata"
SMALL_CELLS = "the smallest groups"
WIDE_GAP = 0.1
"""A gap this wide is told even where chance may explain it."""
MANY_BEYOND = 0.25
"""Values beyond the plan's range, for each row, that lead where drift could not be tested."""


def report(spec: TransformSpec, result: TransformResult) -> Report:
    headline, tone = _headline(result)
    return Report(
        title="Transformed batch",
        subject=f"A batch put through the {result.plan_type} plan.",
        headline=headline,
        tone=tone,
        finding=list(filter(None, _finding(result))),
        charts=list(_charts(result)),
        tables=list(_tables(result)),
        made=[("Dataset made", result.dataset)],
    )


def _headline(result: TransformResult) -> tuple[str, Tone]:
    used, kept, drift = result.rows.used, result.rows_kept, result.drift
    # A result of version 1 keeps the headline that it had.
    is_new, measured = result.version > 1, result.evidence
    tone = evidence.tone(measured) if measured and is_new else "neutral"
    shown = evidence.headline(measured) if measured else ""
    if drift and _drifted(drift):
        harm = f"; {uncapital(shown)}" * (tone == "adverse")
        return f"This batch has drifted from the data that the plan learned from{harm}", "adverse"
    if tone == "adverse":
        return shown, tone
    if is_new and kept > TOLERANCE * used:
        failed = "made no decision for" if result.decisions else "could not handle"
        return f"The plan {failed} {kept:,} of {counted(used, 'row')}", "concern"
    if result.unknown_group > TOLERANCE * used:
        rows = f"{result.unknown_group:,} of {counted(used, 'row')}"
        return f"The plan decided {rows} outside its rule, as their group is not known", "concern"
    is_tested = bool(drift and not drift.reason and not _untested(drift))
    if is_new and not is_tested and result.out_of_range > MANY_BEYOND * used:
        beyond = counted(result.out_of_range, "value")
        return f"This batch has {beyond} beyond the range that the plan learned from", "concern"
    if measured:
        return shown + ", on the rows that the plan was fitted to" * result.is_own_data, tone
    headline = f"The plan was applied to {counted(used - kept, 'row')}"
    if result.decisions:
        favorable = sum(group.favorable for group in result.decisions)
        headline = f"The plan decided in favor of {favorable:,} of {counted(used - kept, 'row')}"
    elif result.changed is not None:
        cells = sum(result.changed.values())
        headline = f"The plan changed {counted(cells, 'cell') if cells else 'nothing'}"
    if drift and not is_tested:
        return (
            f"{headline}, but drift was not {'fully ' * _is_partly_tested(drift)}checked",
            "inconclusive",
        )
    return headline, "neutral"


def _drifted(drift: Drift) -> list[str]:
    """What may make the plan unsuitable. A new mix of groups alone does not."""
    drifted = [shift.column for shift in drift.features if shift.detected]
    if drift.unknown > drift.tolerance:
        drifted.append(f"values that the plan has not seen ({percent(drift.unknown)} of rows)")
    return drifted


def _untested(drift: Drift) -> list[str]:
    return [shift.column for shift in drift.features if shift.distance is None]


def _is_partly_tested(drift: Drift) -> bool:
    return len(_untested(drift)) < len(drift.features)


def _finding(result: TransformResult) -> Iterator[str]:
    drift = result.drift
    if drift and _drifted(drift):
        yield _how_it_drifted(drift)
    yield _why_kept(result)
    if result.decisions:
        yield _how_it_decided(result.decisions)
    if result.unknown_group:
        yield (
            f"For the {counted(result.unknown_group, 'row')} with no known group it used one "
            "threshold, which evens out nothing: those of a lower-scoring group fare worse by it."
        )
    if result.evidence:
        yield from evidence.finding(result.evidence)
    yield _what_changed(result)
    yield (
        " ".join(_other_drift(drift, is_repair=bool(result.evidence)))
        if drift
        else "Drift was not checked."
    )


def _how_it_drifted(drift: Drift) -> str:
    text = f"It differs in {series(_drifted(drift))}, so the plan may no longer suit it."
    detected = [shift for shift in drift.features if shift.detected]
    worst = max(detected, key=lambda shift: shift.at_least or 0, default=None)
    if worst and worst.gap:
        among = f"Among {place}" if (place := _place(worst)) else "Over all rows"
        text += (
            f" {among}, {worst.column} is {worst.gap.values} in {percent(worst.gap.observed)} of "
            f"this batch and in {percent(worst.gap.expected)} of the plan’s data"
        )
        text += ", not counting blanks" * worst.gap.blanks_left_out
        text += ", with the groups weighted alike." if drift.by_group and not place else "."
    return text + " Check how the batch was made, or fit a new plan."


def _place(shift: FeatureShift) -> str:
    cell = [*(shift.group or []), *(shift.stratum or [])]
    return SMALL_CELLS if shift.in_small_cells else quoted(cell) if cell else ""


def _other_drift(drift: Drift, *, is_repair: bool) -> Iterator[str]:
    if drift.reason:
        yield f"Drift was not checked. {drift.reason}"
    elif untested := _untested(drift):
        yield f"The rows are too few to look for drift in {series(untested)}."
    elif not drift.detected:
        yield "No drift from the plan’s own data was detected."
        widest = max(drift.features, key=lambda shift: shift.distance or 0)
        if (widest.distance or 0) > WIDE_GAP:
            yield (
                f"Yet {widest.column} differs by {points(widest.distance)}, and the rows are too "
                "few to tell that from chance."
            )
    if drift.mix.detected:
        yield f"There is drift in {MIX}{', which alone does not weaken the repair' * is_repair}."
    if drift.mix.reason and not drift.by_group and _is_partly_tested(drift):
        yield "The groups were not compared one by one, so a shift in one of them may be hidden."


def _why_kept(result: TransformResult) -> str:
    if not result.rows_kept:
        return ""
    rows = counted(result.rows_kept, "row")
    text = f"{rows} got no decision" if result.decisions else f"The plan could not handle {rows}"
    causes = (f"{_cause(cause)} ({counted(cause.count, 'row')})" for cause in result.kept)
    return f"{text}: {series(causes)}." if result.kept else f"{text}."


def _cause(cause: KeptRows) -> str:
    if cause.reason == BLANK:
        return f"{cause.column} is blank"
    subject = f"{cause.column} is {quoted(cause.value)}" if cause.value else cause.column
    if cause.reason == UNSEEN:
        return f"{subject}, which the plan has not seen"
    return f"{cause.reason} {'where' if cause.value else 'for'} {subject}"


def _how_it_decided(decisions: list[Decisions]) -> str:
    decided = [group for group in decisions if group.count]
    if not decided:
        return ""
    favorable, count = sum(g.favorable for g in decided), sum(g.count for g in decided)
    text = f"The decision is favorable in {percent(favorable / count)} of the rows decided."
    if not decided[0].group:
        return f"{text} The plan names no groups that this batch has, so their rates are not known."
    large = sorted((g for g in decided if g.count >= MIN_ROWS), key=lambda g: g.rate or 0)
    if len(large) > 1:
        low, high = (f"{percent(g.rate)} for {quoted(g.group)}" for g in (large[0], large[-1]))
        which = f"Among groups of {MIN_ROWS} or more" if len(large) < len(decided) else "By group"
        text += f" {which}, the rate runs from {low} to {high}."
    return text


def _what_changed(result: TransformResult) -> str:
    rows = "the rows that `where` kept" if result.rows.excluded else "the same rows"
    columns = result.columns
    if result.changed is not None:
        changed = sorted(result.changed.items(), key=lambda pair: -pair[1])
        columns = [f"{name} ({counted(cells, 'cell')})" for name, cells in changed if cells]
    new = f"with {series(columns, most=7)} from the plan" if columns else "and no cell changed"
    text = f"The new dataset has {rows}, {new}."
    if result.out_of_range:
        beyond = counted(result.out_of_range, "value")
        text += f" {beyond} lay beyond the range that the plan learned from."
    return text


def _charts(result: TransformResult) -> Iterator[Chart]:
    if result.evidence:
        yield evidence_figures.distribution_chart(result.evidence)
        yield evidence_figures.distance_chart(result.evidence)
    if len(decided := [group for group in result.decisions or () if group.count]) > 1:
        shown = foremost(decided, lambda group: group.count)
        rows = [Row.of(short(describe_group(group.group)), percent(group.rate)) for group in shown]
        yield Chart(
            "Favorable decisions by group",
            "The share of each group’s decisions that are favorable."
            + left_to_tables(len(shown), len(decided), "largest groups"),
            [Rows("", rows, include=(0, 0))],
        )


def _tables(result: TransformResult) -> Iterator[Table]:
    if result.drift and result.drift.features:
        yield _drift(result.drift)
    yield Table(
        "Decisions",
        [
            {
                "Group": describe_group(group.group),
                "Decided": group.count,
                "Favorable": group.favorable,
                "Rate": percent(group.rate, None if group.count else "No row was decided."),
                "No decision": group.undecided,
            }
            for group in result.decisions or ()
        ],
    )
    if result.evidence:
        yield from evidence_figures.tables(result.evidence)
    yield Table(
        "Rows that the plan could not handle",
        [
            {"Column": kept.column, "Value": kept.value, "Cause": kept.reason, "Rows": kept.count}
            for kept in result.kept
        ],
        "A row is counted under each cause that it has.",
    )
    counts = {
        "Rows transformed": result.rows.used - result.rows_kept,
        "Rows that the plan could not handle": result.rows_kept,
        "Values beyond the plan’s range": result.out_of_range,
        **{f"Cells of {name} from the plan": n for name, n in (result.changed or {}).items()},
    }
    yield Table("The batch", [{"What": what, "Count": count} for what, count in counts.items()])


def _drift(drift: Drift) -> Table:
    def row(name: str, shift: Shift, where: str) -> dict[str, Cell]:
        return {
            "What": name,
            "Gap over all rows": points(shift.distance, shift.reason),
            "Gap beyond chance": points(shift.at_least, shift.reason),
            "Where": where if shift.at_least else "",
            "Drifted": yes_or_no(None if shift.reason else shift.detected),
        }

    def where(shift: FeatureShift) -> str:
        cell = describe_group([*(shift.group or []), *(shift.stratum or [])])
        return SMALL_CELLS if shift.in_small_cells else cell

    rows = [row(shift.column, shift, where(shift)) for shift in drift.features]
    return Table(
        "Drift",
        rows + [row(f"({MIX})", drift.mix, describe_group([]))] * drift.by_group,
        "The largest gap between the share of this batch and of the plan’s data in some range of "
        f"values. It is drift when the part beyond chance is over {points(drift.tolerance)}.",
    )

"""A post-processor's headline and finding. What would make its gap misleading comes first."""

from collections.abc import Iterator

from evenhand.analyses.postprocess.result import HeldOut, PostprocessResult, Undecided
from evenhand.analyses.postprocess.spec import PostprocessSpec
from evenhand.analyses.result import Estimate
from evenhand.reports.kinds.postprocess.wording import (
    BASELINES,
    COSTLY,
    RIVAL_GAPS,
    judged_by,
)
from evenhand.reports.metrics import METRICS, RULE_RATES
from evenhand.reports.numbers import change, decimal, percent, points
from evenhand.reports.summaries import lopsided
from evenhand.reports.wording import capital, level, moved, quoted
from evenhand.words import counted, series

# Two shares that differ by this much are worth a sentence.
_APART = 0.05
_LEAST_APART = 0.01


def conclude(spec: PostprocessSpec, result: PostprocessResult) -> tuple[str, list[str]]:
    """The headline and the finding's paragraphs."""
    gap, alarm = _gap(spec, result), _alarm(spec, result)
    comparison = _comparison(spec, result)
    finding = [
        *([alarm[1], f"{gap}. {comparison}"] if alarm else [comparison]),
        *_rates_by_group(result),
        _gains_and_losses(result),
        *_draws(spec, result),
        *_unknown_group(result),
        *_undecided(result),
    ]
    return alarm[0] if alarm else gap, finding


def _alarm(spec: PostprocessSpec, result: PostprocessResult) -> tuple[str, str] | None:
    """A headline and its paragraph, if the plan is of no use whatever its gap."""
    selected, base_rate, after = result.selection_rate, result.base_rate, result.held_out.after
    if selected is None or base_rate is None:
        return None
    if result.held_out.ranks_backwards:
        return "The score ranks people worse than chance", (
            f"Its AUC on held-out rows is {decimal(after.auc)}, where chance gives 0.5. Check "
            f"which end of it is favorable. The plan selects {percent(selected)} of the rows."
        )
    if spec.selection_rate or not (verdict := lopsided(selected, base_rate)):
        return None
    few, rows = selected < base_rate, result.rows.used
    share = selected if few else 1 - selected
    amount = percent(share).text if spec.weight else f"{share * rows:,.0f} of {rows:,} rows"
    cause = (
        "The band decides so."
        if result.method == "reject_option"
        else "With this score and rule, treating nearly everyone alike makes the fewest mistakes. "
        "Set “selection_rate” to the share that you mean to select, or use a stronger score."
    )
    return f"The plan {verdict if share else verdict.replace('almost ', '')}: {amount}", (
        f"Yet {percent(base_rate if few else 1 - base_rate)} have the "
        f"{'favorable' if few else 'unfavorable'} outcome. Groups are easily equal when nearly "
        f"all get one decision, so a small gap says little. {cause}"
    )


def _gaps(result: PostprocessResult) -> tuple[Estimate, Estimate]:
    gap = judged_by(result.rule)
    return getattr(result.held_out.before, gap), getattr(result.held_out.after, gap)


def _gap(spec: PostprocessSpec, result: PostprocessResult) -> str:
    held_out, (before, after) = result.held_out, _gaps(result)
    text = f"The {METRICS[judged_by(result.rule)].noun} {moved(points(before), points(after))}"
    doubts = ["that is uncertain"] * _overlap(before, after)
    if result.version > 1:
        old, new = held_out.before.accuracy, held_out.after.accuracy
        if held_out.misses_rule(spec.tolerance):
            doubts.append("the rule is not met")
        if (old.value or 0) - (new.value or 0) > COSTLY and not _overlap(old, new):
            doubts.append(f"accuracy {moved(percent(old), percent(new))}")
        if _gains(result).levels_down and (after.value or 0) < (before.value or 0):
            doubts.append("no group gains")
        if held_out.after.auc.low is not None and held_out.after.auc.low <= 0.5:
            doubts.append("the score is not clearly better than chance")
        if shift := _price_of_no_draws(result):
            doubts.append(shift)
        if most := _most_undecided(result):
            doubts.append(f"{percent(most.share)} of {quoted(most.group)} get no decision")
    is_worse = result.version > 1 and (after.low or 0) > (before.high or 1)
    return f"{text}, {'and' if is_worse else 'but'} {series(doubts, most=7)}" if doubts else text


def _apart(one: float | None, other: float | None) -> bool:
    """Near 0 or 1 a smaller difference counts: half of the rarer decision's share."""
    if one is None or other is None:
        return False
    return abs(one - other) > min(_APART, max(min(one, 1 - one) / 2, _LEAST_APART))


def _price_of_no_draws(result: PostprocessResult) -> str | None:
    stored, exact = result.selection_rate, result.exact_selection_rate
    if not _apart(stored, exact):
        return None
    return f"to spare random draws the plan selects {percent(stored)} in place of {percent(exact)}"


def _overlap(before: Estimate, after: Estimate) -> bool:
    if before.low is None or before.high is None or after.low is None or after.high is None:
        return False
    return after.low <= before.high and before.low <= after.high


def _comparison(spec: PostprocessSpec, result: PostprocessResult) -> str:
    old, new, (before, after) = result.held_out.before, result.held_out.after, _gaps(result)
    text = (
        f"That sets the new decisions against {BASELINES[old.source]}, on rows that the fit had "
        "not seen."
    )
    if interval := points(after).interval:
        text += (
            f" The new gap’s {level(spec.confidence)} interval is {interval} percentage points "
            f"(pts){', which overlaps the old gap’s' * _overlap(before, after)}."
        )
    text += (
        f" Accuracy {moved(percent(old.accuracy), percent(new.accuracy))}, and the share selected "
        f"{moved(percent(old.selection_rate), percent(new.selection_rate))}."
    )
    for gap in RIVAL_GAPS:
        was, now = getattr(old, gap), getattr(new, gap)
        if gap != judged_by(result.rule) and was.high is not None and (now.low or 0) > was.high:
            text += f" The {METRICS[gap].noun} {moved(points(was), points(now))}."
    if _folds_differ(result):
        text += (
            f" Those figures are of fits to part of the rows. The stored plan, fitted to all rows, "
            f"selects {percent(result.selection_rate)}: "
            "thresholds far apart do about equally well here."
        )
    if verdict := lopsided(old.selection_rate.value, result.base_rate):
        text += f" The old gap says little, since the baseline {verdict}."
    return text


def _rates_by_group(result: PostprocessResult) -> Iterator[str]:
    sentences = []
    for rate in RULE_RATES[judged_by(result.rule)]:
        known = [g for g in result.held_out.after.groups if getattr(g, rate).value is not None]
        ordered = sorted(known, key=lambda group: getattr(group, rate).value)
        shown = {percent(getattr(group, rate).value).text for group in ordered}
        if len(shown) == 1 < len(ordered) == len(result.groups):
            sentences.append(f"The {METRICS[rate].noun} is now {shown.pop()} in every group.")
        elif len(ordered) > 1:
            low, high = (
                f"{percent(getattr(g, rate).value)} for {quoted(g.group)} "
                f"({counted(g.count, 'row')})"
                for g in (ordered[0], ordered[-1])
            )
            sentences.append(f"The {METRICS[rate].noun} now runs from {low} to {high}.")
    if sentences:
        yield " ".join(sentences)


def _folds_differ(result: PostprocessResult) -> bool:
    """Whether the folds chose thresholds far from the stored plan's."""
    return _apart(result.selection_rate, result.held_out.after.selection_rate.value)


def _gains(result: PostprocessResult) -> HeldOut:
    """`held_out`, with the stored plan's changes in selection where the folds' would mislead."""
    held_out = result.held_out
    if _folds_differ(result):
        held_out = held_out.model_copy(deep=True)
        for new, old, own in zip(
            held_out.after.groups, held_out.before.groups, result.groups, strict=True
        ):
            gain = (own.selection_rate or 0) - (old.selection_rate.value or 0)
            new.selection_rate_change = round(gain, 9)
    return held_out


def _gains_and_losses(result: PostprocessResult) -> str:
    held_out = _gains(result)
    groups = sorted(held_out.after.groups, key=lambda g: -abs(g.selection_rate_change) * g.count)
    clauses = [
        f"{verb} for "
        + series((f"{quoted(g.group)} ({change(g.selection_rate_change)})" for g in found), most=3)
        for verb, sign in (("rises", 1), ("falls", -1))
        if (found := [group for group in groups if sign * group.selection_rate_change > 0])
    ]
    course = ", and ".join(clauses) or "stays as it was in every group"
    text = f"share with a favorable decision {course}."
    if held_out.levels_down:
        text += " No group gains, so whatever evening out there is comes from levelling down."
    if _folds_differ(result):
        return f"Under the stored plan, the {text}"
    gained, lost = sum(g.gained for g in groups), sum(g.lost for g in groups)
    return (
        f"The {text} In all, the decision turns favorable for {gained:,} and unfavorable for "
        f"{lost:,}."
    )


def _draws(spec: PostprocessSpec, result: PostprocessResult) -> Iterator[str]:
    if result.drawn is None or result.redrawn is None:
        return
    rows = result.rows.used
    if shift := _price_of_no_draws(result):
        yield (
            f"{capital(shift)}, at about the same accuracy. A “tolerance” of 0 selects the latter, "
            "and a wider one may come near it without draws."
        )
    if not result.drawn:
        yield "No decision is left to a random draw."
        return
    drawn = round(result.drawn * rows)
    yield (
        f"{drawn:,} of the plan’s {rows:,} decisions ({percent(result.drawn)}) "
        f"{'is' if drawn == 1 else 'are'} drawn at random, so two people of one group with the "
        f"same score can fare differently. Other draws would change about "
        f"{result.redrawn * rows:,.0f}. A tolerance above {points(spec.tolerance)} may spare them."
        + " With an “id_column”, a person always gets the same draw."
        * (not spec.id_column)
    )


def _unknown_group(result: PostprocessResult) -> Iterator[str]:
    if result.unknown_group:
        yield (
            f"The rule and the figures do not cover the "
            f"{counted(result.rows.excluded['unknown group'], 'row')} with no known group. The "
            "plan decides such rows by one threshold, which evens out nothing among them."
        )


def _most_undecided(result: PostprocessResult) -> Undecided | None:
    """The group that most often lacks an input, if that is uneven enough to hide a gap."""
    shares = [group.share for group in result.undecided if group.rows >= 5]
    if not shares or max(shares) - min(group.share for group in result.undecided) < _APART:
        return None
    return next(g for g in result.undecided if g.rows >= 5 and g.share == max(shares))


def _undecided(result: PostprocessResult) -> Iterator[str]:
    if result.undecided:
        text = (
            f"The plan gives no decision to the "
            f"{counted(sum(group.rows for group in result.undecided), 'row')} with a blank feature "
            "or score, and the figures leave such rows out."
        )
        if most := _most_undecided(result):
            least = min(result.undecided, key=lambda group: group.share)
            text += (
                f" That is {percent(most.share)} of {quoted(most.group)} against "
                f"{percent(least.share)} of {quoted(least.group)}, so fill the blanks first."
            )
        yield text

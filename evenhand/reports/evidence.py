"""The evidence of a repair in words, which both the fit and every later batch report."""

from collections.abc import Iterator

from evenhand.analyses.repair.conclusion import (
    Conclusion,
    adds_up,
    differing_features,
    hidden_by_the_mean,
    is_implausible,
    judge,
    moved_far,
)
from evenhand.analyses.repair.result import Evidence, ExposedCell
from evenhand.reports.numbers import decimal, percent, ratio
from evenhand.reports.report import Tone
from evenhand.reports.wording import moved, quoted, uncapital
from evenhand.words import series

LABELS_STAY = (
    "A repair moves only the features. Labels and all other columns stay as they were, so an audit "
    "of them finds the same gaps. For fairer decisions, a model must be retrained on repaired "
    "rows, and each row repaired before the model sees it."
)

HEADLINES: dict[Conclusion, tuple[Tone, str]] = {
    "unmeasured": (
        "inconclusive",
        "Whether the features still reveal the group could not be measured",
    ),
    "unchanged": ("neutral", "The repair changed nothing in these rows"),
    "unchanged_reveals": (
        "concern",
        "The repair changed nothing, and the features still reveal the group",
    ),
    "harm": ("adverse", "The features reveal the group more than before"),
    "harm_to_some": ("adverse", "The features reveal some of the groups more than before"),
    "maybe_harm": ("concern", "The features reveal the group, perhaps more than before"),
    "remains": ("concern", "The features still reveal the group"),
    "lessened": ("neutral", "The features reveal the group less, but still do"),
    "some_remain": ("concern", "The features still reveal some of the groups"),
    "adds_up": ("concern", "Taken together, the features still reveal the group"),
    "features_differ": ("concern", "The groups still differ in some of the features"),
    "too_few_for_harm": (
        "inconclusive",
        "These rows are too few to tell whether the repair helps or does harm",
    ),
    "no_change": (
        "neutral",
        "These rows show no clear change in how far the features reveal the group",
    ),
    "partly_measured": (
        "inconclusive",
        "The features reveal the larger groups little, but some are too small to measure",
    ),
    "faint": ("neutral", "The features hold only a faint trace of the group"),
    "too_few_for_gain": (
        "inconclusive",
        "The features reveal the group less, but the rows are too few to say how little",
    ),
    "hidden": ("neutral", "After the repair, no clear trace of the group was found"),
}
RISK_OF_HARM = ("unmeasured", "harm", "harm_to_some", "maybe_harm", "too_few_for_harm", "no_change")


def headline(evidence: Evidence) -> str:
    text = HEADLINES[conclusion := judge(evidence)][1]
    if far := moved_far(evidence):
        text += f"; {series(far, most=3)} moved very far"
    if is_implausible(evidence):
        text += "; it makes implausible rows"
    if evidence.given and conclusion not in ("unmeasured", "unchanged"):
        return f"Among people alike in {series(evidence.given)}, {uncapital(text)}"
    return text


def tone(evidence: Evidence) -> Tone:
    return HEADLINES[judge(evidence)][0]


def finding(evidence: Evidence) -> Iterator[str]:
    yield " ".join(_recoverability(evidence))
    if judge(evidence) in RISK_OF_HARM:
        yield (
            "A plan carries the sampling error of its research rows, so one that learned from few, "
            "or of features that hardly differed, can make the group easier to tell."
        )
    if costs := list(_costs(evidence)):
        yield f"The price is that {', and that '.join(costs)}."
    yield from _plausibility(evidence)
    yield from _model(evidence)
    yield LABELS_STAY


def _recoverability(evidence: Evidence) -> Iterator[str]:
    found = evidence.recoverability
    if found.before is None or found.after is None:
        yield f"The repair is unproven. {found.reason or 'Recoverability is undefined.'}"
        return
    yield (
        "A model was trained to tell the group from the features. Its score, the recoverability, "
        f"{course(found.before, found.after)} with the repair, where 0.5 is guessing and 1 is "
        "certainty."
    )
    if found.margin is not None:
        margin = decimal(found.margin)
        yield f"On these {evidence.rows:,} rows, chance alone can move it by {margin}."
    if cells := hidden_by_the_mean(evidence):
        yield (
            f"That is a mean over groups: for {series(map(_cell, cells), most=3)} it is up to "
            f"{decimal(max(cell.after for cell in cells))}."
        )
    if worse := next((cell for cell in cells if cell.worse), None):
        yield f"For {_cell(worse)} it {course(worse.before or 0, worse.after)}."
    if found.unmeasured:
        groups = series(map(quoted, found.unmeasured_groups), most=3)
        yield (
            f"It says nothing of the {percent(found.unmeasured)} of rows whose cells are too small "
            f"to measure{f', among them all of {groups}' if groups else ''}."
        )
    if adds_up(evidence):
        yield (
            "Small differences add up: with enough rows to learn from, a weighted sum of the "
            f"features would score at least {decimal(found.linear)}."
        )
    if columns := differing_features(evidence):
        yield f"Two groups are still far apart in {series(columns)}."


def _plausibility(evidence: Evidence) -> Iterator[str]:
    if (found := evidence.implausible) and (found.before or found.after):
        yield (
            f"After the repair {percent(found.after)} of rows are implausible, against "
            f"{percent(found.before)} before: they combine values as no research row does."
        )
    elif found and len(evidence.features) > 1:
        yield (
            "No repaired row breaks a limit that the plan learned: on pairs of values, blanks, "
            "zeros, ranges, lines and sums. Other rules, such as a product, are not checked."
        )


def _model(evidence: Evidence) -> Iterator[str]:
    if not (found := evidence.model):
        return
    before, after = found.before, found.after
    text = (
        "When a model of the outcome is retrained on repaired rows, its accuracy "
        f"{moved(percent(before.accuracy), percent(after.accuracy))}"
    )
    if before.disparate_impact is not None and after.disparate_impact is not None:
        text += f", and its impact ratio {course(before.disparate_impact, after.disparate_impact)}"
    yield (
        f"{text}. The repair draws at random: with another seed, {percent(found.redrawn)} of that "
        "model’s decisions change."
    )


def course(before: float, after: float) -> str:
    return moved(decimal(before), decimal(after))


def _cell(cell: ExposedCell) -> str:
    return quoted(cell.group) + (f" within {quoted(cell.stratum)}" if cell.stratum else "")


def _costs(evidence: Evidence) -> Iterator[str]:
    for kind in ("number", "category"):
        measured = [f for f in evidence.features if f.type == kind and f.damage]
        if most := max(measured, key=lambda feature: feature.damage or 0, default=None):
            cost = f"moves by {ratio(most.damage)} standard deviations (root mean square)"
            if kind == "category":
                cost = f"changes in {percent(most.damage)} of rows"
            most_changed = f", the {kind} most affected," * (len(measured) > 1)
            yield f"{most.column}{most_changed} {cost}"

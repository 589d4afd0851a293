"""What the evidence of a repair comes to. Headlines and notes both follow this one rule."""

from typing import Literal

from evenhand.analyses.repair.result import Evidence, ExposedCell
from evenhand.errors import InvalidInput, listing
from evenhand.tables import describe_group

GUESSING = 0.5
FAINT, PLAIN = 0.55, 0.6
"""Recoverabilities under which a trace is faint, and over which it is plain."""
# A rise in recoverability that the rows must rule out before a repair can be called harmless.
NOTABLE_RISE = 0.05
# How far above its floor a feature's distance must be, as well as twice as large, to be a trace.
NOTABLE_DISTANCE = 0.1
MAX_UNMEASURED = 0.05
NOTABLE_IMPLAUSIBLE = 0.01

Conclusion = Literal[
    "unmeasured",
    "unchanged",
    "unchanged_reveals",
    "harm",
    "harm_to_some",
    "maybe_harm",
    "remains",
    "lessened",
    "some_remain",
    "adds_up",
    "features_differ",
    "too_few_for_harm",
    "no_change",
    "too_few_for_gain",
    "partly_measured",
    "faint",
    "hidden",
]


def judge(evidence: Evidence) -> Conclusion:
    """The first that holds, from the worst news to the best."""
    found = evidence.recoverability
    if evidence.features and all(feature.damage == 0 for feature in evidence.features):
        return "unchanged_reveals" if _reveals(evidence) else "unchanged"
    if found.before is None or found.after is None:
        return "unmeasured"
    # An AUC under 0.5 is chance, so there is no rise or fall beneath it.
    before, after = max(found.before, GUESSING), max(found.after, GUESSING)
    margin = found.margin or 0
    remains, fell = after - margin > GUESSING, after + margin < before
    may_have_risen = after + margin > before + NOTABLE_RISE
    cells = hidden_by_the_mean(evidence)
    rules: dict[Conclusion, bool] = {
        "harm": after - margin > before,
        "harm_to_some": any(cell.worse for cell in cells),
        "maybe_harm": remains and (after > before or may_have_risen),
        "remains": remains and after >= FAINT and not fell,
        "lessened": remains and after >= FAINT,
        "some_remain": bool(cells),
        "adds_up": adds_up(evidence),
        "features_differ": bool(differing_features(evidence)),
        "too_few_for_harm": may_have_risen or (margin > NOTABLE_RISE and not fell),
        "no_change": not (fell or remains),
        "too_few_for_gain": after + margin > PLAIN,
        "partly_measured": bool(found.unmeasured_groups) or found.unmeasured > MAX_UNMEASURED,
        "faint": remains,
    }
    return next((conclusion for conclusion, holds in rules.items() if holds), "hidden")


def _reveals(evidence: Evidence) -> bool:
    found = evidence.recoverability
    at_least = (found.after or 0) - (found.margin or 0)
    by_trees = at_least > GUESSING and (found.after or 0) >= FAINT
    return by_trees or bool(found.exposed) or adds_up(evidence)


def adds_up(evidence: Evidence) -> bool:
    """Whether a weighted sum of the features shows more than a faint trace, and than the trees."""
    found = evidence.recoverability
    return (found.linear or 0) >= max(FAINT, (found.after or 0) - (found.margin or 0))


def refuse_harm(evidence: Evidence) -> None:
    """Fail a fit whose held-out rows show that it makes a group easier to tell."""
    conclusion, found = judge(evidence), evidence.recoverability
    if conclusion not in ("harm", "harm_to_some"):
        return
    who, before, after = "the group", found.before, found.after
    if conclusion == "harm_to_some":
        cell = next(cell for cell in found.exposed if cell.worse)
        who, before, after = _named([cell]), cell.before, cell.after
    raise InvalidInput(
        f"This repair would make {who} easier to tell (AUC {before:.2f} to {after:.2f} on "
        "held-out rows), so no plan was stored. It needs more rows, or else fewer features, groups "
        "or strata. A number for `smoothing`, such as 3, stores a plan whatever it does."
    )


def hidden_by_the_mean(evidence: Evidence) -> list[ExposedCell]:
    """The exposed cells, unless there is only one comparison, which is then the mean itself."""
    found = evidence.recoverability
    return [] if [cell.after for cell in found.exposed] == [found.after] else found.exposed


def differing_features(evidence: Evidence) -> list[str]:
    """Those in which two groups are still far apart, which trees can miss in few rows."""
    return [
        feature.column
        for feature in evidence.features
        if (floor := feature.after.distance_floor) is not None
        and (feature.after.distance or 0) - floor > max(floor, NOTABLE_DISTANCE)
    ]


def moved_far(evidence: Evidence) -> list[str]:
    """A barycentre lies among the groups, so a sound repair moves less than their whole spread."""
    return [feature.column for feature in evidence.features if (feature.damage or 0) > 1]


def is_implausible(evidence: Evidence) -> bool:
    """Whether the repair adds a notable share of rows that break the research set's limits."""
    found = evidence.implausible
    return bool(found and found.after - found.before > NOTABLE_IMPLAUSIBLE)


def evidence_notes(evidence: Evidence, *, strength: float) -> list[str]:
    notes = [note] if (note := _advice(evidence, is_full=strength == 1)) else []
    if far := moved_far(evidence):
        notes.append(
            f"Values of {listing(far)} moved by more than a standard deviation. Look for stray "
            "values in the research set, such as a code for a blank, and for thin cells."
        )
    return notes


def _advice(evidence: Evidence, *, is_full: bool) -> str | None:
    found, conclusion = evidence.recoverability, judge(evidence)
    if found.before is None or found.after is None or found.margin is None:
        return f"There are too few rows to measure the repair. {found.reason}"
    cells = hidden_by_the_mean(evidence)
    if conclusion == "harm":
        return (
            f"The repair made the group easier to tell (AUC {found.before:.2f} to "
            f"{found.after:.2f}). Leave out features that hardly differ between the groups, or "
            "use more research rows."
        )
    if conclusion == "harm_to_some":
        return (
            f"The repair made these easier to tell: {_named([c for c in cells if c.worse])}. Use "
            "more research rows of them, or merge groups with `rest`."
        )
    if conclusion == "unchanged_reveals" and is_full and not cells:
        return (
            "The plan moved nothing, yet the group can be told from the features. Missing values, "
            "which no repair moves, may reveal it. Otherwise use more research rows, or give "
            "`smoothing` a number, such as 2, which repairs every feature."
        )
    if is_full and found.after - found.margin > PLAIN:
        return (
            f"The group can still be told from the repaired features (AUC {found.after:.2f}). "
            "More research rows, more `smoothing` or fewer features would hide it better."
        )
    if is_full and cells:
        return (
            "Although the mean is lower, these can still be told from the repaired features, with "
            f"an AUC of up to {cells[0].after:.2f}: {_named(cells)}."
        )
    if is_full and adds_up(evidence):
        return (
            f"A weighted sum of the features can still tell the group (AUC {found.linear:.2f} or "
            "more). More research rows or fewer features would hide it better."
        )
    if found.margin > NOTABLE_RISE:
        return (
            f"Recoverability rests on {evidence.rows:,} rows, so chance alone can move it by "
            f"{found.margin:.2f}. A larger batch may reveal more."
        )
    return None


def _named(cells: list[ExposedCell]) -> str:
    return listing(f"{describe_group(c.group)} in {describe_group(c.stratum)}" for c in cells)

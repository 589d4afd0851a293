"""A missing-data study in one line. Harm leads, and silence is never an all-clear."""

from collections.abc import Collection

from evenhand.analyses.missingness_study.result import MissingnessStudyResult, Shift
from evenhand.analyses.missingness_study.units import fits
from evenhand.reports.kinds.missingness_study import advice
from evenhand.reports.kinds.missingness_study.names import RATIO, at_baseline
from evenhand.reports.kinds.missingness_study.reading import (
    Move,
    Reading,
    after,
    fit_of,
    move_of,
    size,
)
from evenhand.reports.metrics import METRICS
from evenhand.reports.numbers import decimal, points
from evenhand.reports.report import Tone
from evenhand.reports.wording import capital, quoted
from evenhand.words import series

VERBS: dict[Move, str] = {
    "widening": "widen",
    "reversal": "reverse",
    "shift": "shift",
    "narrowing": "narrow",
}
NO_SHIFT = "No shift stands out from chance"


def headline(reading: Reading) -> tuple[str, Tone]:
    if reading.result.version == 1:
        return _of_version_1(reading.result), "neutral"
    text, tone = _shifts(reading) if reading.shifts else _silence(reading)
    if "widening" not in reading.largest and "widening" in map(move_of, reading.result.shifts):
        small = "a gap widens clearly only for a group with few test rows"
        text = f"{text}; {small}" if reading.shifts else capital(small)
        tone = "inconclusive" if tone == "neutral" else tone
    if tone != "concern" and any(entry.mechanism for entry in reading.result.undefined):
        text, tone = f"{text}; some runs with holes gave no model at all", "concern"
    opening = advice.headline(reading.spec, reading.result)
    if reading.result.recommendation and tone != "concern":
        text, tone = opening, "neutral"
    else:
        text = f"{opening}. {text}"
    if reading.uneven_losses:
        text += " (complete rows only, which leaves groups out unevenly)"
    return text, tone


def _shifts(reading: Reading) -> tuple[str, Tone]:
    largest = reading.largest
    gap = next((shift for shift in largest.values() if shift.group), None)
    overall = largest.get("loss") or largest.get("gain")
    shifts = [shift for shift in largest.values() if shift is gap or shift is overall]
    harmful = bool(largest.keys() & {"widening", "loss"})
    from_the_start = {fit_of(shift) for shift in shifts} & reading.lopsided_models.keys()
    given_up = {
        move_of(shift): f"leave a model that {how}"
        for shift in shifts
        if fit_of(shift) not in from_the_start
        if (how := reading.lopsided(reading.cells_of(shift)[0]))
    }
    # No gain is told beside harm, nor a gap that closed because the model gave up a decision.
    untold = {"gain", *given_up.keys() & {"narrowing"}} if harmful or given_up else set()
    clauses = [_clause(shift) for shift in shifts if move_of(shift) not in untold]
    clauses += list(given_up.values())[:1]
    cause = "missing values and their treatment"
    if reading.spec.observed:
        cause = "filling the holes, in place of dropping their rows,"
    text = f"{cause} can {', and '.join(clauses)}"
    if from_the_start:
        text = f"{_even_with_no_holes(reading, from_the_start)}; {text}"
    if harmful or given_up:
        return capital(text), "concern"
    return capital(text), "inconclusive" if from_the_start else "neutral"


def _even_with_no_holes(reading: Reading, models: Collection[tuple[str, str]]) -> str:
    cells = [cell for model, cell in reading.lopsided_models.items() if model in models]
    how = " or ".join(dict.fromkeys(filter(None, map(reading.lopsided, cells))))
    which = "each model" if len(cells) > 1 else "the model"
    if len(cells) < len(fits(reading.spec)):
        which = "a model"
    return f"Even with {at_baseline(reading.spec)} {which} {how}"


def _clause(shift: Shift) -> str:
    move, metric = move_of(shift), METRICS[shift.metric.removesuffix("_difference")]
    noun = metric.noun if shift.metric == "accuracy" else f"the {metric.noun}"
    if shift.metric == RATIO and move != "shift":
        return f"{VERBS[move]} the gap in selection rates, as a ratio"
    if move == "reversal":
        return f"reverse {noun}"
    by = points(size(shift)) if metric.shift.unit else decimal(size(shift))
    verb = VERBS.get(move) or ("lower" if after(shift) < shift.baseline else "raise")
    return f"{verb} {noun} by {by}"


def _silence(reading: Reading) -> tuple[str, Tone]:
    """Why nothing was found, where the study's own figures tell."""
    result, reach = reading.result, reading.not_ruled_out
    if result.leaks:
        leaks = series(map(quoted, result.leaks))
        text = f"The outcome can be read from {leaks}, so the study shows little"
    elif len(reading.lopsided_models) == len(fits(reading.spec)):
        text = f"{_even_with_no_holes(reading, fits(reading.spec))}, so the study shows little"
    elif result.repetitions < 2:
        text = "Too few repetitions to tell a shift from chance"
    elif result.shifts:
        text = "Gaps shift clearly only for groups with few test rows"
    elif reading.nothing_changed:
        text = f"The {'treatments' if reading.spec.observed else 'holes'} changed no metric"
    elif not result.comparisons:
        text = "No shift could be tested"
    elif reach:
        text = f"{NO_SHIFT}, but one of {points(reach)} in a gap is not ruled out"
    else:
        text = NO_SHIFT
    return text, "inconclusive"


def _of_version_1(result: MissingnessStudyResult) -> str:
    """A stored result keeps the headline that it was given."""
    if not result.comparisons:
        return (
            "Too few repetitions to tell a shift from chance"
            if result.repetitions < 2
            else "No shift could be tested"
        )
    moved = {"accuracy" if shift.group is None else "fairness" for shift in result.shifts}
    moves = series(sorted(moved, reverse=True))
    return f"Missing values and their treatment shift {moves}" if moved else NO_SHIFT

"""A missing-data study in a few sentences."""

from collections.abc import Iterator

from evenhand.analyses.missingness_study.result import FEW_TEST_ROWS, Cell, Fit, Shift
from evenhand.methods.metrics.counts import RATE_OF_GAP
from evenhand.reports.kinds.missingness_study import advice
from evenhand.reports.kinds.missingness_study.names import (
    PARITY,
    RATIO,
    at_baseline,
    holes,
    mechanism_name,
    model_name,
    treatment_name,
)
from evenhand.reports.kinds.missingness_study.reading import Reading, after, lost_share, move_of
from evenhand.reports.metrics import METRICS
from evenhand.reports.numbers import percent, points
from evenhand.reports.wording import favorable, level, quoted
from evenhand.words import counted, series


def subject(reading: Reading) -> str:
    result = reading.result
    columns = series(each.column for each in result.distributions) or "some features"
    spec, done = reading.spec, f"Holes were made in {columns} and then treated"
    if spec.observed:
        done = f"The data’s own holes in {columns} were treated"
    text = (
        f"{done}, and models trained to predict whether {favorable(spec.outcome)}, in "
        f"{counted(result.repetitions, 'repetition')}."
    )
    if spec.test_mechanism:
        text += f" The test rows always got holes {mechanism_name(spec, spec.test_mechanism)}."
    return text


def finding(reading: Reading) -> Iterator[str]:
    yield from advice.finding(reading.spec, reading.result)
    yield from _with_no_holes(reading)
    for place, shift in enumerate(reading.cited):
        is_first = all(move_of(other) != move_of(shift) for other in reading.cited[:place])
        yield _cited(reading, shift, is_first=is_first)
    yield from _caveats(reading)
    yield _in_all(reading)


def _with_no_holes(reading: Reading) -> Iterator[str]:
    result, cell = reading.result, reading.baseline
    accuracy = cell.metrics["accuracy"].mean
    if accuracy is not None and cell.metrics[PARITY].mean is not None:
        widest = _how_often(reading.widest)
        selects = f"{widest} {'than' if reading.widest.metrics[PARITY].mean else 'as'}"
        other = "" if reading.widest is cell else f", and {_how_often(cell)}"
        yield (
            f"With {at_baseline(reading.spec)}, the {_model(cell)} is right for "
            f"{percent(accuracy)} of people, and selects {selects} "
            f"{quoted(result.reference)}{other}. Gaps are in percentage points (pts)."
        )
    if alike := reading.lopsided_models:
        rates = (f"{model_name(c)} selects {percent(c.selection_rate)}" for c in alike.values())
        mend = "Add features that predict the outcome."
        if reading.spec.objective != "mcc":
            mend = "Set `objective` to `mcc`, which does not reward that."
        yield (
            f"Even with {at_baseline(reading.spec)} {series(rates)} of people, where "
            f"{percent(result.base_rate)} have the favorable outcome. Deciding nearly everyone "
            f"alike leaves little to shift. {mend}"
        )
    if result.leaks:
        yield (
            f"The outcome can be read from {series(map(quoted, result.leaks))}, so the models need "
            "no other feature. Leave that out, and run the study again."
        )


def _model(fit: Fit) -> str:
    return model_name(fit) + " model" * (fit.mitigation == "none")


def _how_often(cell: Cell) -> str:
    gap = cell.metrics[PARITY].mean or 0
    often = f"{points(abs(gap))} {'less' if gap < 0 else 'more'} often"
    return f"{quoted(cell.group)} {often if gap else 'as often'}"


def _cited(reading: Reading, shift: Shift, *, is_first: bool) -> str:
    move, metric = move_of(shift), METRICS[shift.metric]
    which = "the holes"
    if shift.proportion:
        how = mechanism_name(reading.spec, shift.mechanism)
        which = f"{level(shift.proportion)} of rows get holes {how} that"
    condition = (
        f"{model_name(shift)}, when {which} are treated by {treatment_name(shift)}, on "
        f"{shift.test_set} test rows"
    )
    ends = f"from {metric.style(shift.baseline)} to {metric.style(after(shift))}"
    price = "" if move in ("widening", "loss") else _price(reading, shift)
    if shift.group is None:
        change = "fall" if after(shift) < shift.baseline else "rise"
        return f"The largest clear {change} in {metric.noun} is for {condition}: {ends}.{price}"
    group, reference = quoted(shift.group), quoted(reading.result.reference)
    if shift.metric == RATIO:
        moved = f"the selection rate of {group} over that of {reference} goes {ends}"
    else:
        rate = METRICS[RATE_OF_GAP[shift.metric.removesuffix("_difference")]].noun
        moved = f"the {rate} of {group} minus that of {reference} goes {ends}"
    gap = "a gap" if is_first else "the gap in selection rates"
    text = f"The largest clear {move} of {gap} is for {condition}: {moved}."
    if move == "shift":
        text += " Whether the gap ends wider or narrower is not clear."
    return text + price


def _price(reading: Reading, shift: Shift) -> str:
    """A gap can close, or a cost fall, because the model has become worse for everyone."""
    cell = reading.cells_of(shift)[0]
    if reading.lopsided(cell):
        return f" That is no gain: the model then selects {percent(cell.selection_rate)} of people."
    accuracy = cell.metrics["accuracy"].shift
    if accuracy.value is not None and (accuracy.high or accuracy.value) < 0:
        return f" Accuracy falls with it, by {points(-accuracy.value)}."
    return ""


def _caveats(reading: Reading) -> Iterator[str]:
    result = reading.result
    if failed := [entry for entry in result.undefined if entry.mechanism]:
        worst = max(failed, key=lambda entry: entry.repetitions)
        yield (
            f"With {holes(worst)} holes treated by {treatment_name(worst)}, "
            f"{worst.repetitions:,} of {counted(result.repetitions, 'repetition')} gave no "
            f"{_model(worst)}. {worst.reason} The figures leave such runs out."
        )
    if uneven := reading.uneven_losses:
        most, least = uneven
        yield (
            f"The data has holes of its own, which left out {percent(lost_share(most))} of "
            f"{quoted(most.group)} against {percent(lost_share(least))} of {quoted(least.group)}. "
            "Every figure is of the complete rows, which may be unlike the rest."
        )
    few = f"A test set has under {FEW_TEST_ROWS} rows of"
    if drawn := [g for g in (reading.group, result.reference) if g in reading.small_groups]:
        yield f"{few} {series(map(quoted, drawn))}, so these gaps rest on few people."
    shifted = {tuple(shift.group or ()) for shift in result.shifts}
    shifted -= {tuple(cell.group) for cell in reading.baselines}
    if apart := [group for group in reading.small_groups if tuple(group) in shifted]:
        yield f"{few} {series(map(quoted, apart))}, whose shifts are left to the tables."


def _in_all(reading: Reading) -> str:
    result, reach = reading.result, reading.not_ruled_out
    if result.shifts:
        text = (
            f"In all, {len(result.shifts):,} of {counted(result.comparisons, 'comparison')} moved "
            "by more than chance explains. These findings hold for this dataset only."
        )
    elif result.comparisons:
        text = (
            f"With {counted(result.repetitions, 'repetition')}, no change is clear once all "
            f"{result.comparisons:,} comparisons are allowed for."
        )
    elif reading.nothing_changed:
        return "No metric changed in any repetition."
    else:
        return "No change could be tested: that takes two repetitions that both give a model."
    if reach and not any(s.metric == PARITY and s.group == reading.group for s in result.shifts):
        text += (
            f" The gap in selection rates of {quoted(reading.group)} may still shift by as much as "
            f"{points(reach)}; more repetitions would narrow that down."
        )
    return text

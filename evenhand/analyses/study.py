"""What the studies share: sizes, previews, summaries, and the rule for a gain or a harm.

Repetitions are independent given the dataset, so Student's t applies to their means.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol, TypeVar

import numpy as np
from pydantic import Field

from evenhand.analyses.result import Estimate, exactly, finite
from evenhand.errors import Conflict, InvalidInput
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.metrics.counts import divide
from evenhand.model import Model
from evenhand.tables import Group

Share = Annotated[float, Field(gt=0, lt=1)]
Effect = Literal["gain", "harm", "neither"]
Place = tuple[int, ...]

# Differences of equal rates can differ by rounding alone.
NO_SPREAD = 1e-12
# So many changes of one sign have a two-sided chance of 1 in 32.
SIGN_TEST_REPETITIONS = 6
NO_PAIR = "No repetition defines this metric both here and in the baseline."
RATES = ("selection_rate", "tpr", "fpr")


class GroupRates(Model):
    """Means over the splits in which each is defined."""

    group: Group
    selection_rate: float | None
    tpr: float | None
    fpr: float | None


def mean_rates(rates: Floats, labels: Sequence[Group]) -> list[GroupRates]:
    """Of (splits, groups, `RATES`) values, leaving out NaN."""
    means = np.ma.masked_invalid(rates).mean(axis=0)
    return [
        GroupRates(group=label, **dict(zip(RATES, own, strict=True)))
        for label, own in zip(labels, means.tolist(), strict=True)
    ]


class Repeated(Protocol):
    @property
    def repetition(self) -> int: ...


R = TypeVar("R", bound=Repeated)


def size_in_rows(size: float, rows: int, *, field: str, least: int = 0, spare: int = 1) -> int:
    """The rows that a size asks for: a count, or below 1 a share that gives at least `least`.

    It must leave `spare` rows to judge on. `field` names the spec's list of sizes.
    """
    count = int(size) if size >= 1 else max(round(size * rows), least)
    if count > rows - spare:
        left = "none" if spare == 1 else f"under {spare}"
        raise InvalidInput(
            f"`{field}` has {size:,}, which leaves {left} of the {rows:,} usable rows to test on."
        )
    return count


def whole_repetitions(pieces: Iterable[R], each: int) -> list[list[R]]:
    """The repetitions that have all `each` of their pieces, in order. A preview shows these."""
    found: dict[int, list[R]] = defaultdict(list)
    for piece in pieces:
        found[piece.repetition].append(piece)
    if whole := [found[number] for number in sorted(found) if len(found[number]) == each]:
        return whole
    raise Conflict("No repetition has finished yet.")


def study_notes(finished: int, asked: int) -> list[str]:
    """What every study says of its intervals, and of being a preview."""
    notes = ["Every split is drawn from this one dataset, so the intervals hold for it alone."]
    if finished < asked:
        notes.append(f"This is a preview of {finished:,} of {asked:,} repetitions.")
    return notes


def is_rare(decided: Floats | float, deserved: Floats | float) -> Flags:
    """Whether a decision is under a quarter as common as its outcome, which makes any gap small."""
    return np.asarray(decided < deserved / 4)


def effect_of(change: Estimate, *, repetitions: int) -> Effect:
    """A mean paired change is a gain if its whole interval lies below 0, and a harm if above.

    A change that is the same in every repetition has no interval, and gets the sign test.
    """
    low, high = change.low, change.high
    if low is None or high is None:
        if change.value is None or repetitions < SIGN_TEST_REPETITIONS:
            return "neither"
        low = high = change.value
    if low <= NO_SPREAD and high >= -NO_SPREAD:
        return "neither"
    return "gain" if high < 0 else "harm"


class Summary(Model):
    """A metric over the repetitions in which it is defined."""

    repetitions: int
    mean: float | None
    sd: float | None
    min: float | None
    q1: float | None
    median: float | None
    q3: float | None
    max: float | None
    shift: Estimate
    """The mean change from the baseline, paired by repetition."""
    reason: str | None = None
    """Why a figure is null, or why some repetitions are left out."""


@dataclass(frozen=True)
class Spread:
    """Arrays in the shape of one repetition's values."""

    count: Floats
    mean: Floats
    sd: Floats
    reach: Floats
    """Half the width of the mean's interval."""
    p_value: Floats
    """Two-sided, for a mean of 0."""

    def estimate(
        self, at: Place, *, undefined: str, least: float = -np.inf, most: float = np.inf
    ) -> Estimate:
        """The mean and its interval. `undefined` is the reason if no repetition has a value."""
        reasons = {0: undefined, 1: "One repetition gives no interval."}
        otherwise = reasons.get(int(self.count[at]), "It is the same in every repetition.")
        mean, reach = self.mean[at], self.reach[at]
        low, high = np.maximum(mean - reach, least), np.minimum(mean + reach, most)
        return Estimate.of(mean, low, high, otherwise=otherwise)


def spread(values: Floats, confidence: float) -> Spread:
    """Of (repetitions, ...) values, leaving out NaN."""
    from scipy.special import stdtr, stdtrit  # SciPy is slow to import

    count = (~np.isnan(values)).sum(axis=0).astype(np.float64)
    freedom = np.maximum(count - 1, 0)
    mean = divide(np.nansum(values, axis=0), count)
    sd = np.sqrt(divide(np.nansum((values - mean) ** 2, axis=0), freedom))
    error = divide(np.where(sd > NO_SPREAD, sd, np.nan), np.sqrt(count))
    reach = stdtrit(freedom, (1 + confidence) / 2) * error
    return Spread(count, mean, sd, reach, 2 * stdtr(freedom, -np.abs(mean) / error))


def quartiles(values: Floats) -> Floats:
    """(5, ...): the minimum, quartiles and maximum of (repetitions, ...) values, leaving out NaN.

    NumPy's `nanquantile` loops over the cells in Python, and a study can have a million.
    """
    ordered = np.sort(values, axis=0)
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    places = np.multiply.outer(np.linspace(0, 1, 5), last)
    below = np.take_along_axis(ordered, np.floor(places).astype(np.intp), axis=0)
    above = np.take_along_axis(ordered, np.ceil(places).astype(np.intp), axis=0)
    return np.asarray(below + (above - below) * (places % 1))


def summarise(
    values: Floats,
    baseline: Floats,
    confidence: float,
    *,
    is_baseline: Callable[[Place], bool],
    why_undefined: Callable[[Place, int], str],
) -> dict[Place, Summary]:
    """Of (repetitions, ...) values, by place. NaN is undefined, and `baseline` is broadcast.

    `why_undefined(place, defined)` gives the reason where only so many repetitions have a value.
    """
    level, shift = spread(values, confidence), spread(values - baseline, confidence)
    named = dict(zip(("min", "q1", "median", "q3", "max"), quartiles(values), strict=True))
    named |= {"mean": level.mean, "sd": level.sd}
    summaries = {}
    for at in np.ndindex(level.count.shape):
        count = int(level.count[at])
        reason = "One repetition has no standard deviation." if count == 1 else None
        summaries[at] = Summary(
            repetitions=count,
            **{name: finite(figure[at]) for name, figure in named.items()},
            shift=exactly(0)
            if count and is_baseline(at)
            else shift.estimate(at, undefined=NO_PAIR),
            reason=why_undefined(at, count) if count < len(values) else reason,
        )
    return summaries

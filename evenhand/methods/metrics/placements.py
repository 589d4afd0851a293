"""Where each score stands among those of the other outcome."""

import numpy as np

from evenhand.methods.arrays import Codes, Flags, Floats

LARGEST = np.finfo(np.float64).max


def placements(score: Floats, event: Flags, weight: Floats | None) -> Floats:
    """(n,) the share of the other outcome's weight that each row is rightly ranked against.

    A tie counts as half. On either side, their mean is the AUC (DeLong, DeLong and Clarke-Pearson,
    1988). Both outcomes must have some weight.
    """
    order, ordered = _sorted(score)
    is_event, weight = event[order], None if weight is None else weight[order]
    is_new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    starts = None if is_new.all() else np.flatnonzero(is_new)

    def share_below(side: Flags) -> Floats:
        below = np.cumsum(side, dtype=np.int32) if weight is None else np.cumsum(side * weight)
        if starts is None:
            return np.asarray(below / below[-1])
        ends = np.concatenate([[0], below[starts[1:] - 1], below[-1:]]) / below[-1]
        return np.repeat((ends[:-1] + ends[1:]) / 2, np.diff(starts, append=len(score)))

    # Unlike `where`, products have no branch to mispredict.
    shares = share_below(~is_event) * is_event
    shares += (1 - share_below(is_event)) * ~is_event
    placed = np.empty(len(score))
    placed[order] = shares
    return placed


def area_under_curve(high: Floats, low: Floats) -> float:
    """The unweighted AUC alone: P(high > low) + P(tie) / 2."""
    low = np.sort(low)
    beaten = np.searchsorted(low, high, "left") + np.searchsorted(low, high, "right")
    return float(beaten.mean() / (2 * len(low)))


def _sorted(score: Floats) -> tuple[Codes, Floats]:
    """The order and the ordered scores, in a third of the time of `argsort`.

    Each score's last bits are replaced by its place, so a plain sort carries the places along.
    That misorders only near ties, which a merge sort mends in one pass.
    """
    bits = (1 << len(score).bit_length()) - 1
    # Infinity with other last bits would be NaN.
    keys = score.clip(-LARGEST, LARGEST, dtype=np.float64).view(np.int64)
    keys &= ~bits
    keys |= np.arange(len(score))
    keys.view(np.float64).sort()
    keys &= bits
    ordered = score[keys]
    if (ordered[1:] >= ordered[:-1]).all():
        return keys, ordered
    mended = np.argsort(ordered, kind="stable")
    return keys[mended], ordered[mended]

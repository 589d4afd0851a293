"""A row as a monitor keeps it: a hash of its id and a few codes, in which 0 is "not given"."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.monitors.baseline import Baseline
from evenhand.monitors.spec import MonitorSpec

Records = NDArray[np.void]

NOT_GIVEN, UNFAVORABLE, FAVORABLE = range(3)
SCORE_PARTS = 10**9
"""Scores are whole billionths, whose sums are the same in any order."""
MAX_SCORE = 4e9


def record_type(spec: MonitorSpec, baseline: Baseline | None) -> np.dtype[np.void]:
    """This is a stored format."""
    fields: list[Any] = [
        ("key", "<u8"),
        ("period", "<i4"),
        # The latest period that the row has had, so that no earlier record of it outlives the last.
        ("latest", "<i4"),
        ("decision", "u1"),
        ("outcome", "u1"),
        ("groups", "<u2", (len(spec.sensitive),)),
    ]
    if spec.score:
        fields.append(("score", "<i8"))  # twice the billionths, plus 1
    if baseline:
        fields.append(("bins", "u1", (len(baseline.features),)))
        fields.append(("levels", "<u2", (len(baseline.attributes),)))
    return np.dtype(fields)


def filled_in(new: Records, old: Records) -> Records:
    """A blank never takes a value away, so that an old batch can be sent again."""
    merged = new.copy()
    for name in new.dtype.names or ():
        np.copyto(merged[name], old[name], where=new[name] == NOT_GIVEN)
    merged["latest"] = np.maximum(merged["period"], old["latest"])
    return merged


def last_of_each(records: Records) -> Records:
    _, places = np.unique(records["key"][::-1], return_index=True)
    return records if len(places) == len(records) else records[::-1].take(places)

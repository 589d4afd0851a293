"""Requests of one JSON row each, transformed in one pass. Each gets the answer it would alone.

Nearly all the cost of one row is that of a pass, and no row's result depends on the others. What
does depend on a batch is its columns' types and its decimal mark, so only rows that agree in those
go together.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from polars.exceptions import PanicException

from evenhand.errors import EvenhandError
from evenhand.files.batch import read_batch
from evenhand.files.names import column_names
from evenhand.files.options import ReadOptions
from evenhand.files.records import DECODER, EXACT_INTEGERS
from evenhand.files.writing import MEDIA_TYPES
from evenhand.plans.apply import Tally, Transform, apply_to_body
from evenhand.plans.plan import OnUnknown, Plan, Transformed
from evenhand.tables.values import DEFAULT_MISSING

Answer = tuple[bytes, str, Tally]

_PLAIN = ReadOptions()
_MAY_SHOW_A_MARK = re.compile(r"[.,][0-9]")


class Single(NamedTuple):
    body: bytes
    seed: int | None


def row_shape(plan: Plan, body: bytes) -> Hashable | None:
    """Equal for the bodies that may go together, and None for one that must go alone."""
    # Format 1 reads each batch afresh, and a marker such as -999 can change its column's type.
    if plan.notation is None or (plan.expects_holes and plan.notation.missing != DEFAULT_MISSING):
        return None
    try:
        row = DECODER.decode(body.decode())
        if isinstance(row, list) and len(row) == 1:
            (row,) = row
        if not (row and isinstance(row, dict) and all(map(_is_simple, row.values()))):
            return None
        # Two columns of one name become one if they are equal in all rows.
        if column_names([*row]) != [*row]:
            return None
    except (ValueError, RecursionError, EvenhandError):
        return None
    return (*row, *map(type, row.values()))


def _is_simple(value: object) -> bool:
    if isinstance(value, str):
        return not _MAY_SHOW_A_MARK.search(value)
    return value is None or (isinstance(value, int | float) and abs(value) <= EXACT_INTEGERS)


def apply_to_singles(
    plan: Plan, singles: Sequence[Single], on_unknown: OnUnknown
) -> Sequence[Answer | BaseException]:
    """For bodies of one `row_shape`. Halving finds any row that fails, which then fails alone."""
    try:
        if len(singles) > 1:
            return _together(plan, singles, on_unknown)
        ((body, seed),) = singles
        return [apply_to_body(plan, body, None, _PLAIN, seed=seed, on_unknown=on_unknown)]
    except (Exception, PanicException) as error:
        if len(singles) == 1:
            return [error]
    half = len(singles) // 2
    return [
        *apply_to_singles(plan, singles[:half], on_unknown),
        *apply_to_singles(plan, singles[half:], on_unknown),
    ]


def _together(plan: Plan, singles: Sequence[Single], on_unknown: OnUnknown) -> list[Answer]:
    bodies = [single.body.strip() for single in singles]
    rows = b",".join(body[1:-1] if body.startswith(b"[") else body for body in bodies)
    batch = read_batch(b"[%s]" % rows, content_type=None, options=_PLAIN)
    seeds = [plan.choose_seed(single.seed) for single in singles]
    row_seeds = np.array(seeds, np.uint64)
    table = replace(batch.table, row_seeds=row_seeds)
    transform = Transform(plan, table, seed=0, on_unknown=on_unknown)
    read, done = transform.apply(table)

    def by_row(start: int, end: int, total: NDArray[np.int64]) -> list[tuple[int, int, int]]:
        """A pass does not say in which rows it counted. What one half lacks, the other has."""
        if end - start == 1 or not total.any():
            return [tuple(total.tolist())] * (end - start)
        half = (start + end) // 2
        some = replace(read, source=read.frame()[start:half], row_seeds=row_seeds[start:half])
        first = _counts(plan.transform(some, seed=0, on_unknown=on_unknown))
        return by_row(start, half, first) + by_row(half, end, total - first)

    counts = by_row(0, len(singles), _counts(done))
    tallies = [Tally(seed, 1, *own) for seed, own in zip(seeds, counts, strict=True)]
    written = batch.written_records(done.onto(read), transform.notation)
    return [
        (b"[%s]" % row, MEDIA_TYPES["json"], tally)
        if body.startswith(b"[")
        else (row + b"\n", "application/x-ndjson", tally)
        for body, row, tally in zip(bodies, written, tallies, strict=True)
    ]


def _counts(done: Transformed) -> NDArray[np.int64]:
    """In the order of `Tally`."""
    return np.array([done.rows_kept, done.out_of_range, done.unknown_group])

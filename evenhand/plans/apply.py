"""The one way to apply a plan, whether the rows come by the route, in a job or from the client."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np
import polars as pl

from evenhand.errors import InvalidInput, TooLarge, listing
from evenhand.files.batch import read_batch
from evenhand.files.options import ReadOptions
from evenhand.plans.drift import Comparison
from evenhand.plans.notation import batch_notation, notation_to_store, read_as
from evenhand.plans.plan import OnUnknown, Plan, Transformed
from evenhand.plans.sample import Sample
from evenhand.tables import Notation, Table
from evenhand.tables.copies import copy_column_name
from evenhand.tables.profile import name_key

# The quick check of drift. A pipeline makes it on every batch, so false alarms must be rare.
MIN_CHECKED_ROWS, MAX_CHECKED_ROWS = 30, 2_000
CONFIDENCE = 0.99
MAX_DRIFTED = 5

Watcher = Callable[[Table, Transformed], None]
"""Sees each piece as the plan read it, and what the plan made of it."""


@dataclass
class Tally:
    """What a transform has done so far."""

    seed: int
    rows: int
    rows_kept: int = 0
    out_of_range: int = 0
    unknown_group: int = 0
    drift: Literal["detected", "none", "unchecked"] = "unchecked"
    drifted: tuple[str, ...] = ()
    """The columns that have drifted most."""


class Transform:
    """One pass of a plan over a table. With no `seed`, the draws are fresh."""

    def __init__(
        self, plan: Plan, table: Table, *, seed: int | None, on_unknown: OnUnknown
    ) -> None:
        self.plan, self.table, self.on_unknown = plan, table, on_unknown
        self.tally = Tally(plan.choose_seed(seed), table.height)
        columns = [name for name in plan.inputs if name != plan.id_column]
        self.notation = batch_notation(plan.notation, table, columns, plan.features)
        """In which the rows are read, and the new ones are written."""

    def whole(self) -> pl.DataFrame:
        """The new rows of a table that is in memory."""
        batch, done = self.apply(self.table)
        if sample := self._sample():
            sample.add(batch)
            self._check_drift(sample)
        return done.onto(batch)

    def streamed(self, watch: Watcher | None = None) -> tuple[Iterator[pl.DataFrame], Notation]:
        """The new rows of a table of any size, in pieces, and the notation to store them with.

        A caller that watches the pieces checks drift itself.
        """
        pieces = self._pieces(watch)
        # The first piece shows which columns of whole numbers the plan gives decimals to.
        before, after = next(pieces)
        widened = [
            c.name for c in before if c.dtype.is_integer() and after[c.name].dtype.is_float()
        ]
        notation = notation_to_store(self.table.notation, self.notation)
        frames = chain([after], (frame for _, frame in pieces))
        return frames, notation.but(bare_columns=(*notation.bare_columns, *widened))

    def _pieces(self, watch: Watcher | None) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        self.plan = self.plan.for_pieces_of(read_as(self.table, self.notation))
        sample = None if watch else self._sample()
        for piece in self.table.batches():
            try:
                batch, done = self.apply(piece)
            except InvalidInput as error:
                if piece.height == self.table.height:
                    raise
                first, last = piece.row_number(0), piece.row_number(piece.height - 1)
                raise InvalidInput(f"In rows {first:,} to {last:,}: {error}") from None
            if watch:
                watch(batch, done)
            elif sample:
                sample.add(batch)
            yield (rows := batch.frame()), rows.with_columns(done.columns)
        if sample:
            self._check_drift(sample)

    def _sample(self) -> Sample | None:
        # Copies of the same people would make a chance difference look sure.
        if self.table.height < MIN_CHECKED_ROWS or copy_column_name(self.table.names):
            return None
        return Sample(self.plan, self.table, MAX_CHECKED_ROWS, np.random.default_rng(0))

    def _check_drift(self, sample: Sample) -> None:
        if not (reference := self.plan.drift_reference):
            return
        comparison = Comparison(self.plan, reference, Table(sample.before, self.notation))
        # A cell that the plan had no need to read must not fail the batch here.
        with suppress(InvalidInput, TooLarge):
            if (drifted := comparison.drifted(confidence=CONFIDENCE)) is not None:
                self.tally.drift = "detected" if drifted else "none"
                self.tally.drifted = tuple(drifted[:MAX_DRIFTED])

    def apply(self, piece: Table) -> tuple[Table, Transformed]:
        """The piece as the plan reads it, and what the plan makes of it. Drift is not checked."""
        batch = read_as(piece, self.notation)
        done = self.plan.transform(batch, seed=self.tally.seed, on_unknown=self.on_unknown)
        require_new((c.name for c in done.columns), inputs=self.plan.inputs, present=batch.names)
        self.tally.rows_kept += done.rows_kept
        self.tally.out_of_range += done.out_of_range
        self.tally.unknown_group += done.unknown_group
        return batch, done


def apply_to_body(
    plan: Plan,
    body: bytes,
    content_type: str | None,
    options: ReadOptions,
    *,
    seed: int | None,
    on_unknown: OnUnknown,
) -> tuple[bytes, str, Tally]:
    """A file in memory, transformed and in the form in which it came, with its media type."""
    batch = read_batch(body, content_type=content_type, options=options)
    transform = Transform(plan, batch.table, seed=seed, on_unknown=on_unknown)
    return batch.write(transform.whole(), transform.notation), batch.media_type, transform.tally


def require_new(written: Iterable[str], *, inputs: Iterable[str], present: Iterable[str]) -> None:
    """Refuse to overwrite a column that the plan does not read, such as earlier decisions."""
    added = set(map(name_key, written)).difference(map(name_key, inputs))
    if added and (taken := [name for name in present if name_key(name) in added]):
        raise InvalidInput(
            f"The batch already has {listing(taken)}, which the plan would overwrite. If a plan "
            "has been applied to these rows, do not decide them again; otherwise rename or remove "
            "what is in the way."
        )

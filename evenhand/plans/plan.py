"""What every plan is: versioned data that plain array code applies to a batch."""

import secrets
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from evenhand.errors import InvalidInput
from evenhand.methods.arrays import Flags
from evenhand.methods.evidence.drift import MIN_ROWS
from evenhand.model import Model
from evenhand.plans.features import Feature
from evenhand.plans.notation import kept_notation
from evenhand.plans.reference import EVERYONE, Reference
from evenhand.tables import Attribute, Notation, Partition, Table, read_groups
from evenhand.tables.codes import FEW_CELLS

OnUnknown = Literal["fail", "keep"]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class Kept(NamedTuple):
    """One cause for which rows were passed through. A row may have several."""

    rows: Flags
    by: str | Partition
    """The column at fault, or the groups."""
    reason: str | None = None
    """Such as "no donor". With none, the value there is blank, or the plan has not seen it."""


@dataclass(frozen=True)
class Transformed:
    columns: list[pl.Series]
    """Each replaces the batch's column of that name, or is added at the end."""
    rows_kept: int = 0
    """Rows passed through, as `on_unknown="keep"` allows."""
    out_of_range: int = 0
    """Values beyond the range that the plan was fitted on."""
    causes: Sequence[Kept] = ()
    """Why the `rows_kept` were kept."""
    unknown_group: int = 0
    """Rows decided with no known group, which the plan's rule therefore does not cover."""

    def onto(self, batch: Table) -> pl.DataFrame:
        return batch.frame().with_columns(self.columns)


class Plan(Model):
    """A subclass narrows `type` to a literal, and validates its arrays: plans can be imported.

    Fields are plain JSON values. Keep arrays made from them in a `cached_property`.
    """

    decision_column: ClassVar[str | None] = None
    """The column that the plan adds, if any, which is true where its decision is favorable."""
    expects_holes: ClassVar[bool] = False
    """Whether blanks are the plan's work, so that more of them are no drift."""

    type: str
    seed: Seed
    features: Sequence[Feature]
    id_column: str | None = None
    notes: list[str] = Field(default_factory=list)
    """What a user of the plan should know, such as that it needs the group at decision time."""
    notation: Notation | None = None
    """How the plan's data was written. Null in format 1, which reads each batch afresh."""
    reference: Reference | None = None
    """Null in format 1."""

    @model_validator(mode="after")
    def _check_reference(self) -> Self:
        if self.reference and len(self.reference.features) != len(self.features):
            raise InvalidInput("`reference` needs counts for each feature.")
        return self

    @property
    def partitions(self) -> list[Partition]:
        """The groups that the plan tells apart, if any, and then the strata, if any."""
        return []

    @property
    def drift_reference(self) -> Reference | None:
        """What a batch is compared with. A type that kept counts in format 1 converts them here."""
        return self.reference

    @property
    def counted_by(self) -> list[Attribute]:
        """The attributes by whose groups a batch's decisions are counted, if it has them."""
        reference = self.drift_reference
        partitions = [*self.partitions, *([reference.groups] if reference else [])]
        return partitions[0].attributes if partitions else []

    @property
    def holds_rows(self) -> bool:
        """Whether rows or exact values of the training data are part of the plan."""
        return False

    @property
    @abstractmethod
    def inputs(self) -> list[str]:
        """The columns that a batch must have."""

    @abstractmethod
    def transform(self, batch: Table, *, seed: int, on_unknown: OnUnknown) -> Transformed:
        """A row's result must not depend on the other rows. Never reads `batch.profile`."""

    def fitted_on(self, table: Table, sensitive: Sequence[Attribute] = ()) -> Self:
        """The plan with the notation and the counts of its data.

        A plan that reads no group is still watched by the `sensitive` ones, if a batch has them.
        """
        groups, strata, *_ = *(self.partitions or [_large(table, sensitive)]), EVERYONE
        columns = [name for name in self.inputs if name != self.id_column]
        columns += [a.column for a in groups.attributes if a.column not in columns]
        kept = {
            "notation": kept_notation(table, columns),
            "reference": Reference.of(table, self.features, groups, strata),
        }
        return self.model_copy(update=kept)

    def for_pieces_of(self, table: Table) -> Self:
        """The plan for a table that comes in pieces, which must all get the same columns."""
        return self

    def choose_seed(self, asked: int | None) -> int:
        """A fresh seed by default: with a fixed one, rows sent singly would all get one draw."""
        if self.id_column is not None:
            return self.seed
        # JavaScript holds 53 bits exactly.
        return secrets.randbits(53) if asked is None else asked

    def row_keys(self, batch: Table, seed: int) -> NDArray[np.uint64]:
        """(n,) the keys of the rows' draws: from their ids if any, else from `seed` and place."""
        from evenhand.methods import draws  # Numba is slow to import

        if self.id_column is None:
            if batch.row_seeds is not None:
                return draws.first_row_keys(batch.row_seeds[batch.row_numbers])
            return draws.row_keys(batch.row_numbers, seed)
        ids = batch.ids(self.id_column)
        lengths: ArrayLike
        if len(ids) <= FEW_CELLS:
            encoded = [text.encode() for text in ids.to_list()]
            joined, lengths = b"".join(encoded), [*map(len, encoded)]
        else:
            joined = ids.str.join("").cast(pl.Binary).item()
            lengths = ids.str.len_bytes().to_numpy()
        utf8, ends = np.frombuffer(joined, np.uint8), np.cumsum(lengths, dtype=np.int64)
        return draws.row_keys(draws.hash_texts(utf8, ends), self.seed)


def _large(table: Table, sensitive: Sequence[Attribute]) -> Partition:
    """The groups that have too many rows for their names to point to a person."""
    found = read_groups(table, sensitive, unknown_as_group=True)
    labels = [g for g, rows in zip(found.labels, found.counts, strict=True) if rows >= MIN_ROWS]
    return Partition(attributes=found.attributes, groups=labels) if labels else EVERYONE


def require_scored(batch: Table, overflown: Flags) -> None:
    """Refuse a batch with a row whose score has overflown."""
    if overflown.any():
        row = batch.row_number(int(overflown.argmax()))
        raise InvalidInput(f"Row {row:,} has a value too large to be scored.")

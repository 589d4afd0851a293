"""What every plan is: versioned data that plain array code applies to a batch."""

import secrets
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from evenhand.model import Model
from evenhand.tables import Table

OnUnknown = Literal["fail", "keep"]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


@dataclass(frozen=True)
class Transformed:
    columns: list[pl.Series]
    """Each replaces the batch's column of that name, or is added at the end."""
    rows_kept: int = 0
    """Rows passed through, as `on_unknown="keep"` allows."""
    out_of_range: int = 0
    """Values beyond the range that the plan was fitted on."""

    def onto(self, batch: Table) -> pl.DataFrame:
        return batch.frame().with_columns(self.columns)


class Plan(Model):
    """A subclass narrows `type` to a literal, and validates its arrays: plans can be imported.

    Fields are plain JSON values. Keep arrays made from them in a `cached_property`.
    """

    type: str
    seed: Seed
    id_column: str | None = None
    notes: list[str] = Field(default_factory=list)
    """What a user of the plan should know, such as that it needs the group at decision time."""

    @property
    def holds_rows(self) -> bool:
        """Whether rows of the training data are part of the plan."""
        return False

    @property
    @abstractmethod
    def inputs(self) -> list[str]:
        """The columns that a batch must have."""

    @abstractmethod
    def transform(self, batch: Table, *, seed: int, on_unknown: OnUnknown) -> Transformed:
        """A row's result must not depend on the other rows. Never reads `batch.profile`."""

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
            return draws.row_keys(batch.row_numbers, seed)
        ids = batch.ids(self.id_column)
        utf8 = np.frombuffer(ids.str.join("").cast(pl.Binary).item(), dtype=np.uint8)
        ends = np.cumsum(ids.str.len_bytes().to_numpy(), dtype=np.int64)
        return draws.row_keys(draws.hash_texts(utf8, ends), self.seed)

"""A feature as a plan stores it, so that every batch is read as the training rows were."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from evenhand.model import Model
from evenhand.tables import MISSING, UNSEEN, Table, unseen_error


class Feature(Model):
    column: str
    categories: Annotated[list[str], Field(min_length=1)] | None = None
    """The values that the codes 0, 1, 2, ... stand for, in sorted order. Null for a number."""

    @property
    def levels(self) -> int:
        """The number of categories, or 0 for a number."""
        return len(self.categories or ())

    def read(self, table: Table, *, keep_unseen: bool = False) -> NDArray[np.float64]:
        """(n,) numbers or codes, NaN where missing. A new category is UNSEEN, or else an error."""
        if self.categories is None:
            return table.numbers(self.column)
        found = table.categories(self.column)
        codes = found.recode(self.categories)
        if not keep_unseen and (codes == UNSEEN).any():
            unseen = np.unique(found.codes[codes == UNSEEN])
            counts = {found.names[code]: int(found.counts[code]) for code in unseen}
            raise unseen_error(self.column, counts, self.categories)
        return np.where(codes == MISSING, np.nan, codes)


def read_matrix(
    table: Table, features: Sequence[Feature], *, keep_unseen: bool = False
) -> NDArray[np.float64]:
    """(n, features), as `Feature.read` gives them. Each column is contiguous in memory."""
    values = np.empty((table.height, len(features)), order="F")
    for place, feature in enumerate(features):
        values[:, place] = feature.read(table, keep_unseen=keep_unseen)
    return values

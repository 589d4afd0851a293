"""A random sample of a table's rows, gathered as its pieces pass through a plan."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evenhand.methods.splits import sample_rows
from evenhand.plans.plan import Plan
from evenhand.tables import Table
from evenhand.tables.profile import name_key

MIN_ROWS, MAX_ROWS, MAX_VALUES = 5_000, 50_000, 2_000_000


def evidence_rows(features: int) -> int:
    """The most rows that the evidence of a plan, or a dataset's drift, is measured on."""
    return min(MAX_ROWS, max(MAX_VALUES // max(features, 1), MIN_ROWS))


class Sample:
    """Of the plan's inputs, and of any groups that it counts by but does not read."""

    def __init__(self, plan: Plan, table: Table, size: int, rng: np.random.Generator) -> None:
        groups = plan.reference.groups.attributes if plan.reference else []
        wanted = {name_key(name) for name in (*plan.inputs, *(a.column for a in groups))}
        self._columns = [name for name in table.names if name_key(name) in wanted]
        self._places = np.sort(sample_rows(table.height, size, rng))
        self._height, self._passed = table.height, 0
        self._before: list[pl.DataFrame] = []
        self._after: list[pl.DataFrame] = []

    def add(self, batch: Table, new: Sequence[pl.Series] = ()) -> None:
        """The next piece and, if `after` is wanted, the plan's columns for it."""
        low, high = np.searchsorted(self._places, [self._passed, self._passed + batch.height])
        places = pl.Series(self._places[low:high] - self._passed)
        self._passed += batch.height
        before = self._take([batch.cells(name) for name in self._columns], places)
        replaced = [cells for cells in new if cells.name in before]
        self._before.append(before)
        self._after.append(before.with_columns(self._take(replaced, places)) if new else before)

    @property
    def before(self) -> pl.DataFrame:
        return pl.concat(self._before)

    @property
    def after(self) -> pl.DataFrame:
        return pl.concat(self._after)

    def _take(self, columns: list[pl.Series], places: pl.Series) -> pl.DataFrame:
        rows = pl.DataFrame({cells.name: cells[places] for cells in columns})
        others = [cells for cells in rows if not cells.dtype.is_numeric()]
        if self._passed == self._height or not others:
            return rows
        # Gathered text still points into its whole piece, and would keep that in memory.
        return rows.with_columns(pl.read_ipc(pl.DataFrame(others).write_ipc(None).getvalue()))

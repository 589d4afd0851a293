"""All the rows of a frame or a Parquet file, and what every view of them shares."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import polars as pl

from evenhand.tables.codes import Factorized, factorize
from evenhand.tables.columns import concat, plain

PIECE_ROWS = 1_000_000


class Source:
    def __init__(self, rows: pl.DataFrame | pl.LazyFrame | Path) -> None:
        self.rows = rows
        self.factors: dict[str, Factorized] = {}
        """Of the columns that `factorize` has read. No notation changes them."""

    def scan(self) -> pl.LazyFrame:
        if isinstance(self.rows, Path):
            return pl.scan_parquet(self.rows, glob=False, hive_partitioning=False)
        return self.rows.lazy()

    @cached_property
    def names(self) -> list[str]:
        return self.rows.columns if isinstance(self.rows, pl.DataFrame) else self._schema.names()

    @cached_property
    def height(self) -> int:
        if isinstance(self.rows, pl.DataFrame):
            return self.rows.height
        return int(self.scan().select(pl.len()).collect().item())

    @property
    def is_short(self) -> bool:
        """Whether its columns' factors take little room."""
        return self.height <= PIECE_ROWS

    def dtype(self, name: str) -> pl.DataType:
        if isinstance(self.rows, pl.DataFrame):
            return self.rows.get_column(name).dtype
        return self._schema[name]

    def pieces(self, name: str) -> Iterator[pl.Series]:
        """A column in one piece or more, since text takes far more room than its codes."""
        if isinstance(self.rows, pl.DataFrame):
            yield self.rows.get_column(name)
            return
        column = self.scan().select(pl.selectors.by_name(name))
        for start in range(0, max(self.height, 1), PIECE_ROWS):
            yield column.slice(start, PIECE_ROWS).collect().to_series()

    def factorize(self, name: str) -> Factorized:
        if name not in self.factors:
            self.factors[name] = factorize(plain(concat(self.pieces(name))))
        return self.factors[name]

    @cached_property
    def _schema(self) -> pl.Schema:
        return self.scan().collect_schema()

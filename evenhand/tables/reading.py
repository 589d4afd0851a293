"""From an uploaded file to a stored table."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from evenhand.errors import InvalidInput, listing
from evenhand.limits import enforce
from evenhand.tables.delimited import read_delimited
from evenhand.tables.formats import Content, InputFormat, open_text, tell_format
from evenhand.tables.intruders import Intruders
from evenhand.tables.marks import Marks
from evenhand.tables.notes import profile_notes
from evenhand.tables.options import ReadOptions
from evenhand.tables.parquet import Spool, read_parquet, save
from evenhand.tables.records import EXACT_INTEGERS, read_records
from evenhand.tables.source import Source
from evenhand.tables.table import Table
from evenhand.tables.values import Notation

__all__ = ["ReadFile", "ReadOptions", "read_file"]

_SAMPLE_CELLS = 20
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_FLOAT = re.compile(r"-?[0-9]+(\.[0-9]+|(\.[0-9]+)?e[+-][0-9]+)")


@dataclass(frozen=True)
class ReadFile:
    table: Table
    notes: list[str]
    """Whatever was skipped or interpreted."""


def read_file(
    source: Path,
    destination: Path,
    *,
    name: str | None,
    content_type: str | None,
    options: ReadOptions,
) -> ReadFile:
    """Store the file at `destination` as Parquet, with every cell as it came, or refuse it."""
    format = tell_format(source, name=name, content_type=content_type, encoding=options.encoding)
    with (
        open_source(source, format, options, "max_unpacked_bytes") as opened,
        TemporaryDirectory(dir=destination.parent) as folder,
        ThreadPoolExecutor(pl.thread_pool_size()) as threads,
    ):
        marks, pieces = Marks(), _Pieces(Spool(Path(folder)))
        for block in checked_blocks(opened, options):
            stored = block
            if opened.untyped:
                stored = pl.DataFrame({c.name: c for c in threads.map(_narrowed, block)})
            marks.observe(block.select(_maybe_marked(stored, floats=not marks.has_point)))
            pieces.add(stored)
        notation = marks.notation(options, opened.separator, opened.notation)
        unused = [name for name in opened.unnamed if name not in pieces.types]
        rows = pieces.joined(notation, untyped=opened.untyped, without=unused)
        table = save(rows, destination, notation)
    notes = [*opened.notes, *_unnamed_notes(opened.unnamed, unused), *marks.notes(notation)]
    return ReadFile(table, notes + profile_notes(table.profile))


@contextmanager
def open_source(
    content: Content, format: InputFormat, options: ReadOptions, size_limit: str
) -> Iterator[Source]:
    """`size_limit` names the limit on a packed file's bytes once unpacked."""
    if options.columns and format not in ("csv", "xlsx"):
        raise InvalidInput("`columns` is for CSV and XLSX. This file names its own columns.")
    if format == "parquet":
        yield read_parquet(content, size_limit)
    elif format == "xlsx":
        # Most processes never meet a workbook, and should not pay for the import.
        from evenhand.tables.workbook import read_workbook

        yield read_workbook(content, options, size_limit)
    else:
        with open_text(content, options.encoding) as text:
            if format == "csv":
                yield read_delimited(text, options)
            else:
                yield read_records(text, lines=format == "jsonl")


def checked_blocks(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """The blocks that have rows, unless there is none or a row is not data."""
    intruders = Intruders(options.keep_totals)
    has_rows = False
    for block in source.blocks:
        if not block.is_empty():
            has_rows = True
            if source.untyped:
                intruders.observe(block)
            yield block
    source.notes += intruders.finish()
    if not has_rows:
        raise no_rows()


def no_rows() -> InvalidInput:
    return InvalidInput("The table is empty: it has no rows of data.")


class _Pieces:
    """Blocks put aside until the last has shown what type each column can have."""

    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self.frames: list[pl.LazyFrame] = []
        self.types: dict[str, set[pl.DataType]] = {}  # of the blocks where a column has values
        self.has_large_integers: set[str] = set()
        self.cells = 0

    def add(self, block: pl.DataFrame) -> None:
        self.cells += block.height * block.width
        # JSON rows that leave out most names would otherwise grow without bound.
        enforce("max_unpacked_bytes", self.cells, what="Cells in the file, at a byte each")
        for cells in block:
            if cells.null_count() < len(cells):
                self.types.setdefault(cells.name, set()).add(cells.dtype)
                if cells.dtype.is_integer() and not _is_exact(cells):
                    self.has_large_integers.add(cells.name)
        self.frames.append(self.spool.put(block))

    def joined(self, notation: Notation, *, untyped: bool, without: Sequence[str]) -> pl.LazyFrame:
        # The last block has every column.
        last = self.frames[-1].collect_schema()
        schema = pl.Schema(
            (name, self._type(name, notation, untyped) if name in self.types else dtype)
            for name, dtype in last.items()
            if name not in without
        )
        return pl.concat(_conformed(frame, schema) for frame in self.frames)

    def _type(self, name: str, notation: Notation, untyped: bool) -> pl.DataType:
        types = self.types[name]
        if untyped and pl.Float64() in types:
            is_decimal = notation.decimal_mark == "." and "." not in notation.doubtful_marks
            return pl.Float64() if is_decimal and len(types) == 1 else pl.String()
        if len(types) == 1:
            return next(iter(types))
        if types == {pl.Int64(), pl.Float64()} and name not in self.has_large_integers:
            return pl.Float64()
        return pl.String()


def _conformed(frame: pl.LazyFrame, schema: pl.Schema) -> pl.LazyFrame:
    own = frame.collect_schema()
    if own == schema:
        return frame
    frame = frame.with_columns(pl.lit(None).alias(name) for name in schema if name not in own)
    return frame.select(pl.col(name).cast(dtype) for name, dtype in schema.items())


def _narrowed(text: pl.Series) -> pl.Series:
    """The column with a real type, if that type writes every cell back as it came."""
    sample = text.drop_nulls()[:_SAMPLE_CELLS].to_list()
    if not sample:
        return text
    if {*sample} <= {"true", "false"}:
        typed = text == "true"
    elif all(map(_INTEGER.fullmatch, sample)):
        typed = text.cast(pl.Int64, strict=False)
        # Most programs would round a longer integer, so a long id stays text.
        if not _is_exact(typed):
            return text
    elif all(map(_FLOAT.fullmatch, sample)):
        typed = text.cast(pl.Float64, strict=False)
        if not typed.is_finite().all():
            return text
    else:
        return text
    return typed if typed.cast(pl.String).equals(text) else text


def _is_exact(integers: pl.Series) -> bool:
    ends: list[Any] = [integers.min(), integers.max()]
    return all(abs(end or 0) <= EXACT_INTEGERS for end in ends)


def _maybe_marked(stored: pl.DataFrame, *, floats: bool) -> list[pl.Expr]:
    telling = (pl.String, pl.Float64) if floats else (pl.String,)
    return [pl.nth(at) for at, dtype in enumerate(stored.dtypes) if dtype in telling]


def _unnamed_notes(unnamed: Sequence[str], unused: Sequence[str]) -> Iterator[str]:
    if unused:
        yield f"Skipped columns with no name and no values: {listing(unused)}."
    if named := [name for name in unnamed if name not in unused]:
        yield f"Columns with no name are now called {listing(named)}."

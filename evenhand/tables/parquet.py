"""Parquet: as users send it, and as the form in which datasets are stored."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from evenhand.errors import InvalidInput
from evenhand.limits import enforce
from evenhand.tables.formats import Content
from evenhand.tables.header import require_usable
from evenhand.tables.profiling import profile_frame
from evenhand.tables.source import Source
from evenhand.tables.table import Table
from evenhand.tables.values import Notation

BLOCK_CELLS = 4_000_000
ROW_GROUP_ROWS = 250_000


def save_frames(frames: Iterable[pl.DataFrame], path: Path, notation: Notation) -> Table:
    """Write frames of one schema as one Parquet file, holding only one in memory at a time."""
    with TemporaryDirectory(dir=path.parent) as folder:
        pieces = [spool(frame, Path(folder, str(number))) for number, frame in enumerate(frames)]
        return save(pl.concat(pieces), path, notation)


def spool(frame: pl.DataFrame, path: Path) -> pl.LazyFrame:
    """Put a frame aside on disk."""
    frame.write_ipc(path, compression="lz4")
    return pl.scan_ipc(path, glob=False)


def save(rows: pl.LazyFrame, path: Path, notation: Notation) -> Table:
    """Row groups of a fixed size make the bytes depend on the rows alone."""
    group_rows = min(ROW_GROUP_ROWS, max(4 * BLOCK_CELLS // len(rows.collect_schema()), 1))
    rows.sink_parquet(path, row_group_size=group_rows, statistics=False)
    return Table.open(path, profile_frame(pl.scan_parquet(path, glob=False), notation))


def read_parquet(content: Content) -> Source:
    return Source(_blocks(content), untyped=False)


def _blocks(content: Content) -> Iterator[pl.DataFrame]:
    with _refusing_damage():
        rows = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        names = rows.collect_schema().names()
        require_usable(names)
        height = rows.select(pl.len()).collect().item()
        enforce("max_unpacked_bytes", 8 * height * len(names), what="Bytes once unpacked")
        step, size = BLOCK_CELLS // max(len(names), 1) + 1, 0
        for start in range(0, height, step):
            block = rows.slice(start, step).collect()
            size += block.estimated_size()
            enforce("max_unpacked_bytes", size, what="Bytes once unpacked")
            yield block


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InvalidInput(f"The Parquet file is damaged or cut short ({cause}).") from None

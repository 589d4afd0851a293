"""The form in which datasets are stored."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from evenhand.tables.table import Table
from evenhand.tables.values import Notation


def save_frames(frames: Iterable[pl.DataFrame], path: Path, notation: Notation) -> Table:
    """Write frames of one schema as one Parquet file, holding only one in memory at a time."""
    with TemporaryDirectory(dir=path.parent) as folder:
        pieces = []
        for number, frame in enumerate(frames):
            pieces.append(Path(folder, f"{number}.parquet"))
            frame.write_parquet(pieces[-1], compression="lz4")
        pl.scan_parquet(pieces).sink_parquet(path)
    return Table.open(path, Table(path, notation).profile)

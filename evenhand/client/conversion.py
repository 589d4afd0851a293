"""Write rows that were transformed in pieces in the form in which the user keeps them."""

import codecs
from pathlib import Path
from typing import cast

import polars as pl

from evenhand.client.files import Reading, reading_query
from evenhand.files.formats import first_bytes, tell_format, unpack
from evenhand.files.parquet import read_parquet
from evenhand.files.reading import ReadOptions, open_source
from evenhand.files.writing import Format, write_csv, write_table
from evenhand.tables import Notation, Table


def read_options(reading: Reading) -> ReadOptions:
    return ReadOptions.from_input(reading_query(reading))


def convert(
    parquet: Path, destination: Path, *, format: str | None, original: Path, reading: Reading
) -> None:
    """With no `format`, that of the `original` file, whose separator text keeps as well."""
    options = read_options(reading)
    content = unpack(original, "max_unpacked_bytes", parquet.with_name("unpacked"))
    came_as = tell_format(content, options.encoding, original.name, None)
    separator, has_bom = ",", first_bytes(content).startswith(codecs.BOM_UTF8)
    if came_as == "csv":
        source = open_source(content, came_as, options, "max_unpacked_bytes")
        separator = source.notation["separator"]
    if format == "tsv":
        separator = "\t"
    elif format == "csv" and original.suffix.lower() == ".tsv":
        separator = ","

    format = format or came_as
    rows = read_parquet(parquet, "max_unpacked_bytes")
    notation = Notation(**rows.notation)
    if format == "parquet":
        parquet.replace(destination)
    elif format in ("json", "xlsx"):
        write_table(Table(parquet, notation), cast(Format, format), destination, composed=False)
    elif format == "jsonl":
        pl.scan_parquet(parquet, glob=False, hive_partitioning=False).sink_ndjson(destination)
    else:
        with destination.open("wb") as file:
            write_csv(rows.blocks, file, notation, separator=separator, bom=has_bom)

"""A batch held in memory, which goes back in the form in which it came."""

import codecs
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl
from pydantic_core import PydanticSerializationError, to_json

from evenhand.errors import InvalidInput
from evenhand.files.delimited import read_delimited
from evenhand.files.formats import InputFormat, read_text, tell_format, unpack
from evenhand.files.marks import number_shapes
from evenhand.files.options import ReadOptions
from evenhand.files.reading import checked_blocks, finish, open_source, settle_notation
from evenhand.files.records import Record, parse_records, records_frame
from evenhand.files.source import Source
from evenhand.files.storing import narrowed
from evenhand.files.writing import MEDIA_TYPES, label_bytes, write_csv, write_workbook
from evenhand.limits import enforce
from evenhand.tables import Notation, Table

_LIMIT = "max_transform_bytes"
_UNTOUCHED = object()


@dataclass(frozen=True)
class Batch:
    table: Table
    format: InputFormat
    records: Sequence[Record]
    has_bom: bool
    originals: Mapping[str, pl.Series]
    """A Parquet file's own columns, if any was read as another type or by another name."""

    @property
    def media_type(self) -> str:
        if self.format in ("parquet", "json", "xlsx"):
            return MEDIA_TYPES[self.format]
        if self.format == "jsonl":
            return "application/x-ndjson"
        return "text/tab-separated-values" if self.table.notation.separator == "\t" else "text/csv"

    def write(self, frame: pl.DataFrame, notation: Notation | None = None) -> bytes:
        """Takes the table's rows in their order, with columns replaced or added."""
        notation, written = notation or self.table.notation, io.BytesIO()
        if self.format == "xlsx":
            # A sheet is read as text, and its numbers must go back as numbers.
            typed = {c.name: narrowed(c)[0] if c.dtype == pl.String else c for c in frame}
            return write_workbook({"data": pl.DataFrame(typed)}, notation)
        if self.records:
            start, between, end = (
                (b"[", b",", b"]") if self.format == "json" else (b"", b"\n", b"\n")
            )
            for at, record in enumerate(self.written_records(frame, notation)):
                written.write((between if at else start) + record)
            written.write(end)
        elif self.format == "parquet":
            for at, (name, original) in enumerate(self.originals.items()):
                if frame[name].equals(self.table.cells(name)):
                    frame = frame.clone().replace_column(at, original)
            frame.write_parquet(written, compression="snappy", statistics=False)
        else:
            write_csv([frame], written, notation, separator=notation.separator, bom=self.has_bom)
        return written.getvalue()

    def written_records(self, frame: pl.DataFrame, notation: Notation) -> Iterator[bytes]:
        """Starts from the rows as they came, so an untouched value keeps its type and digits."""
        before = self.table.frame().to_dict()
        columns: dict[str, list[object]] = {}
        for cells in frame:
            name, old = notation.headings.get(cells.name, cells.name), before.get(cells.name)
            if old is None:
                columns[name] = cells.to_list()
            elif not cells.equals(old, check_dtypes=True):
                new = cells.to_list()
                # A marker such as "NA" makes text of a column of numbers.
                if old.dtype == pl.String and any(
                    type(r.get(name)) in (int, float) for r in self.records
                ):
                    new = [_as_number(v, notation) if isinstance(v, str) else v for v in new]
                pairs = zip(old.to_list(), cells.to_list(), new, strict=True)
                columns[name] = [_UNTOUCHED if was == now else value for was, now, value in pairs]
        for at, record in enumerate(self.records):
            changes = {
                n: values[at] for n, values in columns.items() if values[at] is not _UNTOUCHED
            }
            try:
                yield to_json(record | changes, inf_nan_mode="null")
            except PydanticSerializationError:
                raise InvalidInput(
                    "A JSON value is nested too deeply to be written back."
                ) from None


def read_batch(body: bytes, *, content_type: str | None, options: ReadOptions) -> Batch:
    content, records = unpack(body, _LIMIT), []
    format = tell_format(content, options.encoding, None, content_type)
    if format == "csv":
        # A row of empty cells is a row to fill in, and to drop it would shift those below.
        source = read_delimited(read_text(content, options.encoding), options, keep_bare_rows=True)
    elif format in ("json", "jsonl"):
        records = list(parse_records(read_text(content, options.encoding), lines=format == "jsonl"))
        source = Source([records_frame(records, _LIMIT)])
    else:
        source = open_source(content, format, options, _LIMIT)
    if format == "parquet":
        source.blocks = [raw := pl.concat(source.blocks)]
        enforce(_LIMIT, max(label_bytes(raw), default=0), what="Bytes of a column once unpacked")
    frame, *more = checked_blocks(source, options)
    frame = pl.concat([frame, *more]) if more else frame
    # Below the last value, rows of empty cells are only what a spreadsheet left behind.
    if format == "csv" and not any(frame.row(-1)):
        is_used = pl.any_horizontal(pl.all().str.strip_chars() != "")
        source.height = frame.select(is_used.arg_true().max() + 1).item() or frame.height
        frame = frame.head(source.height)
    shapes = number_shapes(frame)
    if source.notation.get("separator") == ";" and not shapes:
        # The answer keeps the semicolons, and a spreadsheet that writes those reads 2.5 as a date.
        source.notation |= {"decimal_mark": ",", "doubtful_marks": "."}
    table = Table(*finish(frame, source, settle_notation(source, shapes, options), options))
    is_changed = format == "parquet" and (source.notes or raw.schema != frame.schema)
    originals = dict(zip(table.names, raw, strict=True)) if is_changed else {}
    return Batch(table, format, records, body.startswith(codecs.BOM_UTF8), originals)


def _as_number(text: str, notation: Notation) -> object:
    if (number := notation.number(text)) is None:
        return text
    return int(number) if text.lstrip("-").isdecimal() else number

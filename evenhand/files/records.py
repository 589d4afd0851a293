"""JSON rows, as an array or one after another."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import polars as pl

from evenhand.errors import InvalidInput
from evenhand.files.source import BLOCK_CELLS
from evenhand.limits import enforce
from evenhand.tables.values import could_be_thousands, json_text

Record = dict[str, Any]

EXACT_INTEGERS = 1 << 53
"""Up to here a float holds every whole number."""

_FEW_ROWS = 16
_LONGEST_ROW = 1 << 24
_BETWEEN_ROWS = re.compile(r"[\s,\[\]]*")
_SHAPE = 'JSON must be an array of rows, such as [{"age": 31}, {"age": 45}], or one row to a line.'


def _record(pairs: list[tuple[str, Any]]) -> Record:
    record = {sys.intern(name): value for name, value in pairs}
    if len(record) < len(pairs):
        twice, _ = Counter(name for name, _ in pairs).most_common(1)[0]
        raise ValueError(f"the name {twice[:80]!r} is a duplicate")
    return record


DECODER = json.JSONDecoder(object_pairs_hook=_record)


def parse_records(pieces: Iterator[str], *, lines: bool) -> Iterator[Record]:
    """Decodes a row at a time, so that an array need not fit in memory."""
    text, end, number = "", 0, 1
    for piece in chain(pieces, [""]):
        text, end = text[end:] + piece, 0
        while (start := _BETWEEN_ROWS.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            before = "" if lines else "," if number > 1 else "["
            if text[start] != "{" or text[end:start].strip() != before:
                raise InvalidInput(f"Row {number:,} is not an object in its place. {_SHAPE}")
            try:
                record, end = DECODER.raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                if piece and len(text) - start < _LONGEST_ROW:
                    break  # The row may only go on in the next piece.
                fault = getattr(error, "msg", str(error).split(";")[0])
                raise InvalidInput(f"Row {number:,} is not valid JSON: {fault}.") from None
            if lines and number == 1 and not text[end:].strip():
                _refuse_wrapper(record)
            yield record
            number += 1
    if number > 1 and text[end:].strip() != ("" if lines else "]"):
        raise InvalidInput(f"A closing bracket is missing, or more follows the rows. {_SHAPE}")


def _refuse_wrapper(only: Record) -> None:
    nested = [name for name, value in only.items() if isinstance(value, list | dict)]
    lists = [name for name in nested if isinstance(only[name], list)]
    tables = [name for name in lists if any(isinstance(v, list | dict) for v in only[name])]
    if tables or (nested and len(nested) == len(only)):
        raise InvalidInput(
            f"The file is one object, with its data inside {(tables or nested)[0][:80]!r}. {_SHAPE}"
        )


def record_blocks(records: Iterable[Record], size_limit: str) -> Iterator[pl.DataFrame]:
    """A block has only the columns that its own rows name."""
    block: list[Record] = []
    names: Record = {}
    all_names: Record = {}
    for height, record in enumerate(records, 1):
        # A row that names nothing is a row all the same.
        block.append(record or dict.fromkeys(islice(all_names, 1)))
        names |= record
        if len(block) * max(len(names), 1) >= BLOCK_CELLS:
            all_names |= names
            _require_room(height, len(all_names), size_limit)
            yield records_frame(block, size_limit)
            block, names = [], {}
    yield records_frame(block, size_limit)


def _require_room(height: int, width: int, size_limit: str) -> None:
    """Rows that leave out most names would otherwise grow without bound."""
    enforce("max_columns", width, what="Columns in the file")
    enforce(size_limit, height * width, what="Cells in the file, at a byte each")


def records_frame(records: Sequence[Record], size_limit: str) -> pl.DataFrame:
    names = list(dict.fromkeys(chain.from_iterable(records)))
    _require_room(len(records), len(names), size_limit)
    columns = [_column([row.get(name) for row in records]) for name in names]
    schema = {name: dtype for name, (_, dtype) in zip(names, columns, strict=True)}
    values = [values for values, _ in columns]
    try:
        # Each column is a call into Polars, where all the rows together are one.
        if len(records) <= _FEW_ROWS:
            return pl.DataFrame(list(zip(*values, strict=True)), schema, orient="row")
        return pl.DataFrame(dict(zip(names, values, strict=True)), schema)
    except UnicodeEncodeError:
        raise InvalidInput("The JSON holds a \\u escape that is only half a character.") from None


def _column(values: list[Any]) -> tuple[list[Any], type[pl.DataType]]:
    """Typed where one type holds every value exactly, and otherwise as text."""
    types = set(map(type, values)) - {type(None)}
    if not types:
        return values, pl.Null
    if types == {str} or types == {bool}:
        return values, pl.String if str in types else pl.Boolean
    if types <= {int, float}:
        largest = max((abs(value) for value in values if type(value) is int), default=0)
        if float not in types and largest < 1 << 63:
            return values, pl.Int64
        if largest <= EXACT_INTEGERS:
            return values, pl.Float64
    # A fourth decimal keeps the number 1.234 from being read as text with a mark for thousands.
    values = [f"{v}0" if type(v) is float and could_be_thousands(str(v)) else v for v in values]
    return [json_text(value) for value in values], pl.String

"""New values into a column, in its own type and spelling."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.errors import InvalidInput
from evenhand.tables.codes import FEW_CELLS, factorize
from evenhand.tables.columns import as_text, evenly, own_notation, read_numbers
from evenhand.tables.dates import ISO, as_days, in_order, read_dates
from evenhand.tables.values import EITHER_WAY, Notation, Style, could_be_thousands, value_key

# A column with more decimals than this was computed, and has no precision of its own.
_MAX_DECIMALS = 10
_POINTED = re.compile(r"[+-]?[0-9]+\.[0-9]+")


def find_number_style(pieces: Iterator[pl.Series], notation: Notation, known: Style) -> Style:
    """The precision is that of all the cells, and the rest that of a sample."""
    first, unit = next(pieces), known.unit
    if first.dtype.is_float():
        style = Style(least_decimals=int(first.name not in notation.bare_columns))
    else:
        sample = as_text(evenly(first.drop_nulls(), 2_000))
        style = _style_of_text(sample, own_notation(first.dtype, notation), unit)
    # The zeros of 12.00 show a precision, and that of 12.0 only shows a float.
    shown = style.least_decimals or 0
    numbers = (read_numbers(cells, notation, unit)[0] for cells in chain([first], pieces))
    style.decimals = _count_decimals(numbers, least=shown if shown > 1 else 0)
    style.marker_limit = known.marker_limit
    return style


def _style_of_text(text: pl.Series, notation: Notation, unit: str) -> Style:
    text = text.filter(~np.isnan(read_numbers(text, notation, unit)[0])).str.strip_chars()
    fractions = text.str.extract(rf"[{notation.decimal_mark}]([0-9]+)").fill_null("")
    marks = text.str.extract(rf"[0-9]([^0-9{notation.decimal_mark}eE])[0-9]{{3}}").drop_nulls()
    layouts = text.str.replace(r"[.,]?[0-9](.*[0-9])?", "#").str.replace_all("[-+\u2212()]", "")
    wholes = text.str.extract(r"^-?([0-9]{1,20})").drop_nulls()
    return Style(
        least_digits=min(wholes.str.len_chars()) if wholes.str.starts_with("0").any() else 1,
        unit=unit,
        layout=min(layouts.filter(layouts != "#").mode(), default=f"#{unit}") if unit else "#",
        thousands=min(marks.mode(), default=""),
        least_decimals=min(fractions.str.len_chars().clip(0, _MAX_DECIMALS), default=None),
    )


def find_date_style(pieces: Iterator[pl.Series], notation: Notation, spelling: Style) -> Style:
    """The spelling, with whether the column keeps to whole days."""
    for cells in pieces:
        if (as_days(read_dates(cells, notation, spelling)[0]) % 1 > 0).any():
            return spelling
    format = ISO if cells.dtype.is_temporal() else spelling.date_format
    return spelling.model_copy(update={"date_format": format, "decimals": 0})


def _count_decimals(pieces: Iterable[NDArray[np.float64]], *, least: int) -> int | None:
    """The fewest decimals that hold all these numbers, but for the noise of floating point."""
    decimals = least
    # The first few nearly always tell, which leaves one pass to bear them out.
    for numbers in (part for piece in pieces for part in (piece[:1_000], piece)):
        rest = numbers[np.abs(numbers) < 2**53]
        rest = rest[rest.round(decimals) != rest]
        while len(rest := rest[np.abs(rest.round(decimals) - rest) > 1e-14 * np.abs(rest)]):
            decimals += 1
            if decimals > _MAX_DECIMALS:
                return None
    return decimals


def numbers_like(
    cells: pl.Series, numbers: NDArray[np.float64], notation: Notation, style: Style, *, whole: bool
) -> pl.Series:
    dtype = cells.dtype
    # A number that landed on a marker such as 99 would read back as missing.
    for marker in notation.missing_numbers:
        step = 10.0**-style.decimals if style.decimals else 1e-6 * max(abs(marker), 1)
        above = marker + 1 if whole else round(marker + step, style.decimals or 20)
        numbers = np.where(numbers == marker, above, numbers)
    as_integers = whole and not (dtype.is_float() or dtype.is_decimal())
    if as_integers and -(2**53) < numbers.min(initial=0) <= numbers.max(initial=0) < 2**53:
        # With no NaN and nothing huge, one pass does it, and far quicker than a checked cast.
        integers = np.rint(numbers, out=np.empty(len(numbers), np.int64), casting="unsafe")
        new = pl.Series(cells.name, integers)
    elif as_integers:
        new = pl.Series(cells.name, np.rint(numbers)).cast(pl.Int64, strict=False)
        if new.count() < np.count_nonzero(~np.isnan(numbers)):
            raise InvalidInput(f"Column {cells.name!r} has whole numbers too large to write.")
    else:
        new = pl.Series(cells.name, numbers)
    if dtype.is_float():
        new = new.cast(dtype)
    elif not (dtype.is_numeric() or dtype == pl.Boolean or (dtype == pl.Null and not style.unit)):
        new = _as_text(new, notation.beside(style.unit), style)
    return new


def _as_text(numbers: pl.Series, notation: Notation, style: Style) -> pl.Series:
    is_padded = style.least_digits > 1 or (style.least_decimals or 0) > numbers.dtype.is_float()
    if style.unit or style.thousands or is_padded:
        positions, distinct = factorize(numbers)
        texts = [None if n is None or n != n else _spell(n, notation, style) for n in distinct]
        return pl.Series(numbers.name, texts, pl.String).gather(positions)
    text = numbers.cast(pl.String)
    if numbers.dtype.is_integer():
        return text
    if style.least_decimals == 0:
        text = text.str.strip_suffix(".0")
    if notation.decimal_mark == ",":
        text = text.str.replace(".", ",", literal=True)
    if notation.decimal_mark in notation.doubtful_marks:
        # A fourth decimal leaves no doubt when the cell is read again.
        text = text.str.replace(f"^({EITHER_WAY})$", "${1}0")
    return text


def _spell(number: float, notation: Notation, style: Style) -> str:
    whole, _, fraction = format(abs(Decimal(repr(number))), ",f").partition(".")
    fraction = fraction.rstrip("0").ljust(style.least_decimals or 0, "0")
    # A batch may have another decimal mark than the rows that the style came from.
    text = whole.replace(",", style.thousands.replace(notation.decimal_mark, ""))
    text = text.zfill(style.least_digits)
    text += notation.decimal_mark * bool(fraction) + fraction
    if could_be_thousands(text) and text[-4] in notation.doubtful_marks:
        text = text + "0" if fraction else text[:-4] + text[-3:]
    return "-" * (number < 0) + style.layout.replace("#", text)


def dates_like(
    cells: pl.Series, days: NDArray[np.float64], notation: Notation, style: Style
) -> pl.Series:
    """`days` count from 1970. Each becomes the nearest date that the column can hold."""
    format = in_order(style.date_format or "", notation.date_order)
    if not re.search("%-?d", format):
        # A month or a quarter is written for every day in it, so move on by half of one.
        days = days + (45 if "%q" in format else 15)
    whole_days = style.decimals == 0 or cells.dtype == pl.Date
    seconds = 86_400 if whole_days else 1 if "%S" in format else 60
    new = pl.Series(cells.name, np.rint(days * (86_400 / seconds)) * (1000 * seconds))
    new = new.cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
    return new.cast(cells.dtype) if cells.dtype.is_temporal() else new.dt.to_string(format)


def categories_like(
    cells: pl.Series, codes: NDArray[np.integer], names: Sequence[str], notation: Notation
) -> pl.Series:
    dtype, spelled = cells.dtype, names
    if notation.decimal_mark == "," and not dtype.is_numeric():
        spelled = [name.replace(".", ",") if _POINTED.fullmatch(name) else name for name in names]
    choices = pl.Series(cells.name, spelled, dtype=pl.String)
    if dtype == pl.Boolean and {value_key(name) for name in names} <= {"true", "false"}:
        choices = pl.Series(cells.name, [value_key(name) == "true" for name in names], pl.Boolean)
    elif dtype.is_numeric():
        typed = pl.Series(cells.name, map(value_key, names), pl.String).cast(dtype, strict=False)
        choices = choices if typed.has_nulls() else typed
    if len(cells) > FEW_CELLS:
        return choices.gather(codes)
    return pl.Series(cells.name, [choices[code] for code in codes.tolist()], choices.dtype)


def merge(is_new: NDArray[np.bool_], new: pl.Series, cells: pl.Series) -> pl.Series:
    """The new values where they are wanted, and elsewhere the cells as they came."""
    count = np.count_nonzero(is_new)
    if count == len(cells):
        return new
    old = as_text(cells) if new.dtype == pl.String else cells.cast(new.dtype)
    if count == 0:
        return old
    # To compare text is far quicker than to merge it, and a repair writes the rest as they came.
    wanted = pl.Series(is_new)
    if count > len(cells) / 10 and (wanted | new.eq_missing(old)).all():
        return new
    return new.zip_with(wanted, old)

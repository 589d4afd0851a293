"""What a cell means: when two spellings are one value, and which cells are missing."""

import json
import re
import unicodedata
from bisect import bisect_right
from decimal import Decimal
from functools import cached_property, lru_cache
from operator import not_
from typing import Annotated, Any, Literal

from pydantic import Field

from evenhand.errors import InvalidInput
from evenhand.model import Model

Value = str | bool | int | float
DecimalMark = Literal[".", ","]
DateOrder = Literal["day_first", "month_first"]

IfAny = Field(exclude_if=not_)
"""Leaves an empty field out of the JSON, so that what was stored without it stays as it is."""
IfSet = Field(exclude_if=lambda value: value is None)

BLANK = ""
"""The key of a cell that has no value."""
DEFAULT_MISSING = ("NA", "N/A", "NaN", "null", "?")

EITHER_WAY = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
"""A number such as 1.234 or 1,234, whose mark may stand before decimals or after thousands."""

CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪₦]|USD|EUR|GBP|CHF|CAD|AUD|JPY|CNY|INR|SEK|NOK|DKK|PLN|Kč|zł|kr"
UNIT = rf"{CURRENCY}|%|°[CF]|(?:year|yr|month|week|day|hour|hr|minute|min|mile|lb)s?|kg|km|cm|mm|h"
"""A currency or a unit, which may stand before or after a number."""

GROUPED = {
    ".": r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?",
    ",": r"[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]+)?",
}
"""By decimal mark, a number whose thousands are set off by the other mark."""

# The exponent is signed and bounded, since an id such as 12e345678 is not a number.
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-][0-9]{1,2})?")
_MEASURE = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")
_SPACED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:[ '\u2019][0-9]{3})+(?:[.,][0-9]+)?")
_EITHER_WAY = re.compile(EITHER_WAY)
_GROUPED = {mark: re.compile(pattern) for mark, pattern in GROUPED.items()}
_INVISIBLE = dict.fromkeys([0x00AD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF]) | {0x2212: "-"}


def fold(text: str) -> str:
    """Text without what a reader cannot see or would not count: case, spacing, Unicode form."""
    return visible(text).casefold()


def visible(text: str) -> str:
    """As `fold`, but in its own case."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_INVISIBLE))
    return " ".join(printable(text).split())


def printable(text: str) -> str:
    """Postgres cannot hold a NUL, so none may reach a profile or a result."""
    return text.replace("\0", "\ufffd")


def value_key(value: object) -> str:
    """The one form shared by all spellings of a value: `1`, `1.0` and `" 1"`; `Male` and `MALE`."""
    return BLANK if value is None else _text_key(str(value))


def value_keys(values: object) -> set[str]:
    return {value_key(value) for value in as_list(values)}


@lru_cache(maxsize=4096)
def _text_key(text: str) -> str:
    text = fold(text)
    if not _NUMBER.fullmatch(text):
        return text
    plain = format(Decimal(text), "f")
    if "." in plain:
        plain = plain.rstrip("0").rstrip(".")
    return "0" if plain == "-0" else plain


def key_order(key: str) -> tuple[bool, float, str]:
    """Sorts numbers by size, and then words by the alphabet."""
    return (False, float(key), key) if _NUMBER.fullmatch(key) else (True, 0.0, key)


def spelling(value: object) -> str:
    """A cell as a result shows it."""
    return printable(value.strip()) if isinstance(value, str) else value_key(value)


def as_list(values: object) -> list[Any]:
    """One value as a list of one, and None as an empty list."""
    return [] if values is None else values if isinstance(values, list) else [values]


def json_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def could_be_thousands(text: str) -> bool:
    return _EITHER_WAY.fullmatch(fold(text)) is not None


def require_unambiguous(text: str, *, field: str) -> None:
    """Refuse a number that was typed as 45.000 or 1,234."""
    if could_be_thousands(text := text.strip()):
        whole, decimals = text[:-4], text[-3:]
        small = f"{whole}.{decimals}0" if decimals[-1] != "0" else value_key(f"{whole}.{decimals}")
        raise InvalidInput(
            f"{field}: {text!r} could be read in two ways. Write {whole}{decimals} or {small}."
        )


class Style(Model):
    """How one column writes its numbers or dates."""

    decimals: Annotated[int, Field(ge=0, le=20)] | None = None
    """Its precision: 0 for whole numbers or whole days, and None for any."""
    least_decimals: Annotated[int, Field(ge=0, le=20)] | None = None
    """2 where it writes 12.50, and 0 where it writes 12 and not 12.0."""
    least_digits: Annotated[int, Field(ge=1, le=20)] = 1
    """5 where it writes 02139."""
    thousands: str = ""
    unit: str = ""
    layout: str = "#"
    """The unit in its place beside the number, such as `$#` or `# %`."""
    marker_limit: Annotated[int, Field(gt=-(10**12), lt=0)] | None = None
    """A run of nines at or below this, such as -999, is too far from the column to be real."""
    date_format: Annotated[str, Field(pattern=r"^([^%]|%-?[dmHI]|%[YybBqMSp]|%\.f)+$")] | None = (
        None
    )
    """As `strftime` takes it. A date is read as its number of days since 1970."""
    date_order: DateOrder | None = None
    """As the column's cells show it. A notation's own comes first."""
    first_year: Annotated[int, Field(ge=1900, le=2000)] = 1969
    """The first of the hundred years that two digits stand for. By default as POSIX has it."""


class Notation(Model):
    """How one file writes its values."""

    missing: tuple[str, ...] = DEFAULT_MISSING
    """What stands for a missing value, besides an empty cell."""
    decimal_mark: DecimalMark = "."
    doubtful_marks: Literal["", ".", ",", ".,"] = ","
    """The marks for which nothing tells whether 1.234 or 1,234 is near one or over a thousand."""
    date_order: DateOrder | None = None
    """How to read 01/02/2024. If unset, each column must show its own order."""
    bare_columns: tuple[str, ...] = ()
    """The columns, stored as floats, that write 12 and not 12.0."""
    stated: Annotated[tuple[str, ...], IfAny] = ()
    """The fields that the user or the file's format gave, and that no plan may overrule."""
    separator: Annotated[str | None, IfAny] = None
    """Between the cells of a delimited text file."""
    headings: Annotated[dict[str, str], IfAny] = Field(default_factory=dict)
    """The header cell as it came, for each column that is stored under another name."""
    row_shifts: Annotated[tuple[tuple[int, int], ...], IfAny] = ()
    """Sorted pairs: from this place on, the file has so many rows above that are not data."""

    styles: Annotated[dict[str, Style] | None, IfSet] = None
    """A plan's, by folded column name. Without them, each column's own cells show its style."""

    def beside(self, unit: str) -> "Notation":
        """For numbers in that unit. $1,234 is never about one dollar."""
        is_english = unit.endswith(("$", "£", "¥", "₹")) and self.decimal_mark == "."
        return self.but(doubtful_marks=self.doubtful_marks.replace(",", "")) if is_english else self

    def but(self, **changes: Any) -> "Notation":
        """A copy with other fields. `model_copy` would keep what is cached from the old ones."""
        return Notation(**{name: getattr(self, name) for name in Notation.model_fields} | changes)

    def row_number(self, place: int) -> int:
        """The number that the user's own program shows for the row at `place`, from 0."""
        passed = bisect_right(self.row_shifts, place, key=lambda pair: pair[0])
        return int(place) + 1 + (self.row_shifts[passed - 1][1] if passed else 0)

    @cached_property
    def missing_keys(self) -> frozenset[str]:
        return _marker_keys(self.missing, self.decimal_mark, self.doubtful_marks)

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The markers, such as -999, that are numbers."""
        return sorted(float(key) for key in self.missing_keys if _NUMBER.fullmatch(key))

    def key(self, value: object) -> str:
        """A cell's `value_key`. A cell that has a type of its own needs no notation."""
        if not isinstance(value, str):
            return "" if value is None or value != value else value_key(value)
        key = _text_key(value)
        if value.isalnum():
            return key
        pointed = self._pointed(fold(value))
        return _text_key(pointed) if pointed and _NUMBER.fullmatch(pointed) else key

    def is_missing(self, value: object) -> bool:
        return self.key(value) in self.missing_keys

    def number(self, text: str) -> float | None:
        """The number that a cell spells beyond doubt, if any. True is 1, and false is 0."""
        text = fold(text)
        pointed = self._pointed(text)
        if pointed and _MEASURE.fullmatch(pointed):
            return float(pointed)
        return {"true": 1.0, "false": 0.0}.get(text)

    def _pointed(self, text: str) -> str | None:
        """Folded text as it would be with a decimal point and no marks for thousands."""
        if _EITHER_WAY.fullmatch(text) and text[-4] in self.doubtful_marks:
            return None
        if _GROUPED[self.decimal_mark].fullmatch(text):
            text = text.replace("," if self.decimal_mark == "." else ".", "")
        elif _SPACED.fullmatch(text):
            text = re.sub(r"[ '\u2019]", "", text)
        return text.replace(self.decimal_mark, ".")


@lru_cache(maxsize=64)
def _marker_keys(markers: tuple[str, ...], mark: DecimalMark, doubtful: Any) -> frozenset[str]:
    """Each request makes notations anew, and nearly all have the same markers."""
    notation = Notation(decimal_mark=mark, doubtful_marks=doubtful)
    return frozenset({BLANK, *map(notation.key, markers)})

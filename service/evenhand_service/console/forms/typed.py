"""Numbers as people type them. What could mean two things is refused, never guessed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import pairwise

from evenhand.errors import InvalidInput
from evenhand.tables import Notation
from evenhand.tables.values import GROUPED, require_unambiguous

_NOTATIONS = [Notation(doubtful_marks=""), Notation(decimal_mark=",", doubtful_marks="")]
_BETWEEN = re.compile(r"\s*;\s*|,?\s+")
_PADDED = re.compile(r"0[0-9]+(\.[0-9]+)?")


@dataclass(frozen=True, kw_only=True)
class Numbers:
    """What a box for numbers takes."""

    words: tuple[str, ...] = ()
    """Such as `auto`."""
    or_dates: bool = False
    percent_below: float = 0
    """Percentages under this are shares of 1. In a column's own units, 5% may as well be 5."""

    def one(self, text: str, name: str) -> str | float:
        if text.casefold() in self.words:
            return text.casefold()
        if self.or_dates and "-" in text[1:]:
            with suppress(ValueError):
                return date.fromisoformat(text).isoformat()
        digits = text.removesuffix("%").strip()
        require_unambiguous(digits, field=name)
        if (number := _number(digits)) is None:
            forms = ["a number alone", *["a date such as 2024-01-31"] * self.or_dates, *self.words]
            wanted = ", or ".join(forms)
            raise InvalidInput(f"{name}: {text[:40]!r} is not a number. Write {wanted}.")
        if digits == text:
            return number
        share = float(Decimal(str(number)) / 100)
        if not 0 <= number < self.percent_below:
            raise InvalidInput(
                f"{name}: {text!r} could mean {number:g} or {share:g} here. "
                "Write the one that you mean, without the % sign."
            )
        return share

    def several(self, text: str, name: str) -> list[str | float]:
        parts = _BETWEEN.split(re.sub(r"\s+%", "%", text).strip("[],; "))
        if len(parts) == 1 and _is_list(parts[0]):
            parts = parts[0].split(",")
        numbers = [self.one(part, name) for part in parts]
        commas = [part for part in parts if "," in part and not _is_one_number(part)]
        # Commas in every part, or beside semicolons, cannot be what parts the numbers.
        are_marks = ";" in text or (len(parts) > 1 and all(_has_mark(part) for part in parts))
        if (commas and not are_marks) or any(map(_PADDED.fullmatch, parts)):
            raise InvalidInput(
                f"{name}: {text!r} could be one number or several. Put a space between numbers, "
                "a point before decimals, and nothing after thousands."
            )
        return numbers


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return int(text)
    readings = (notation.number(text) for notation in _NOTATIONS if not text.isalpha())
    return next((number for number in readings if number is not None), None)


def _is_list(text: str) -> bool:
    """As 50,100,200 and 0.1,0.2 are. Neither 25,40 nor 1,500,250 need be."""
    parts = text.split(",")
    if any(map(_PADDED.fullmatch, parts)):
        return False
    if re.fullmatch(GROUPED["."], text):
        return len(parts) > 2 and all(a < b for a, b in pairwise(map(float, parts)))
    return _number(text.removesuffix("%")) is None


def _is_one_number(text: str) -> bool:
    """As 0,05 and 1,000,000 are: no number of a list begins with a needless 0."""
    return any(map(_PADDED.fullmatch, text.removesuffix("%").split(",")[1:]))


def _has_mark(text: str) -> bool:
    return "," in text or text in ("0", "1")

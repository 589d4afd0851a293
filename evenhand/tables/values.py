"""What a cell means: when two spellings are one value, and which cells are missing."""

import re
from decimal import Decimal
from functools import cached_property
from typing import Literal

from evenhand.model import Model

Value = str | bool | int | float

DEFAULT_MISSING = ("NA", "N/A", "NaN", "null", "?")

# The exponent is bounded, since an id such as 12e345678 must not be written out in full.
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-][0-9]{1,2})?")


def value_key(value: object, decimal_mark: str = ".") -> str:
    """The one form shared by all spellings of a value: `1`, `1.0` and `" 1"`; `Male` and `MALE`."""
    text = str(value).strip().lower()
    number = text.replace(decimal_mark, ".")
    if not _NUMBER.fullmatch(number):
        return text
    plain = format(Decimal(number), "f")
    if "." in plain:
        plain = plain.rstrip("0").rstrip(".")
    return "0" if plain == "-0" else plain


def key_order(key: str) -> tuple[bool, float, str]:
    """Sorts numbers by size, and then words by the alphabet."""
    return (False, float(key), key) if _NUMBER.fullmatch(key) else (True, 0.0, key)


def spelling(value: object) -> str:
    """A cell as a result shows it."""
    return value_key(value) if isinstance(value, float | bool) else str(value).strip()


class Notation(Model):
    """How one file writes its values."""

    missing: tuple[str, ...] = DEFAULT_MISSING
    """What stands for a missing value, besides an empty cell."""
    decimal_mark: Literal[".", ","] = "."

    @cached_property
    def missing_keys(self) -> frozenset[str]:
        return frozenset({"", *(self.key(marker) for marker in self.missing)})

    def key(self, value: object) -> str:
        return value_key(value, self.decimal_mark)

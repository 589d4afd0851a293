"""What a user may say about a file, where the file cannot say it itself."""

from numbers import Real
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from evenhand.errors import InvalidInput
from evenhand.model import Model
from evenhand.tables.values import DateOrder, DecimalMark

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_MARKS = {"point": ".", "comma": ","}


def _split_at_commas(value: object) -> object:
    """A number, such as the marker -999, stands for its text."""
    if not isinstance(value, str | int | float | list | tuple):
        return value
    given = value if isinstance(value, list | tuple) else [value]
    items: list[Any] = [str(item) if isinstance(item, Real) else item for item in given]
    is_joined = len(items) == 1 and isinstance(items[0], str) and not isinstance(value, tuple)
    return [item.strip() for item in items[0].split(",")] if is_joined else items


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InvalidInput(
            f"{name[:80]!r} is not a text encoding. Common ones are utf-8, cp1252 and utf-16."
        ) from None
    return name


def _one_character(separator: str) -> str:
    separator = {**SEPARATORS, "\\t": "\t"}.get(separator.lower(), separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InvalidInput(f"Give one ASCII character, or one of {', '.join(SEPARATORS)}.")
    return separator


def _mark(value: object) -> object:
    return _MARKS.get(value, value) if isinstance(value, str) else value


Names = Annotated[list[str] | None, BeforeValidator(_split_at_commas)]


class ReadOptions(Model):
    """All are optional. A list is one comma-separated string, or the parameter repeated."""

    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """The text's encoding, such as cp1252 or utf-16. It is UTF-8 unless given, never guessed."""
    columns: Names = None
    """Names for the columns of a file that has no header."""
    missing: Names = None
    """What stands for a missing value besides an empty cell, in place of NA, N/A, NaN, null, ?."""
    separator: Annotated[str, AfterValidator(_one_character)] | None = None
    """Between the cells of a text file: a character, or comma, semicolon, tab, pipe or space."""
    decimal: Annotated[DecimalMark, BeforeValidator(_mark)] | None = None
    """The decimal mark. The other one then sets off thousands."""
    date_order: DateOrder | None = None
    """How to read a date such as 01/02/2024."""
    sheet: str | None = None
    """The name of the workbook's sheet to read."""
    skip_rows: Annotated[int, Field(ge=0, le=1000)] | None = None
    """How many rows, empty ones included, stand above the header. By default it is looked for."""
    keep_totals: bool = False
    """Read a row that looks like a total as an ordinary row."""

    def for_reader(self) -> "ReadOptions":
        """Without a subclass's own fields, whose modules a child process need not import."""
        return ReadOptions.model_construct(**self.model_dump(include={*ReadOptions.model_fields}))

    def notes(self) -> list[str]:
        """Those that were given, so that a reader of a report can read the file alike."""
        given = self.model_dump(exclude_defaults=True, include={*ReadOptions.model_fields})
        said = ", ".join(f"{name}={value!r}" for name, value in given.items())
        return [f"Read with {said}."] if given else []

    def notation(self) -> dict[str, Any]:
        """The fields of a `Notation` that the user has given."""
        given = {"missing": self.missing, "date_order": self.date_order}
        marks = {"decimal_mark": self.decimal, "doubtful_marks": ""} if self.decimal else {}
        return {name: value for name, value in given.items() if value is not None} | marks

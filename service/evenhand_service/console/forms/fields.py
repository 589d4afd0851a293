"""The sorts of field. Each turns entries into a JSON value, None for none, and a value back."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import TypeAdapter

from evenhand.errors import InvalidInput
from evenhand.plans.document import PlanName
from evenhand.tables import ColumnProfile
from evenhand.tables.values import as_list, could_be_thousands, key_order, value_key
from evenhand_service.console.forms.entries import Entries, first
from evenhand_service.console.forms.typed import Numbers
from evenhand_service.console.wording import heading

PLAN_NAME: str = TypeAdapter(PlanName).json_schema()["pattern"]


@dataclass(frozen=True, kw_only=True)
class Field(ABC):
    widget: ClassVar[str]
    """The macro in fields.html that draws it."""

    key: str
    description: str = ""
    required: bool = False
    default: Any = None
    label: str = ""
    """In place of the key's own words."""
    suggested: str = ""
    """A sentence on why it starts as it does."""

    @property
    def title(self) -> str:
        return self.label or heading(self.key)

    @property
    def parts(self) -> list["Field"]:
        return []

    @abstractmethod
    def read(self, entries: Entries, name: str) -> Any: ...

    @abstractmethod
    def write(self, value: Any, name: str) -> Entries: ...

    def suits(self, column: ColumnProfile) -> bool:
        """Whether it has any use beside this column."""
        return True


@dataclass(frozen=True, kw_only=True)
class Text(Field):
    widget = "text"

    numbers: Numbers | None = None
    several: bool = False
    is_name: bool = False
    """Whether it goes into addresses, where a hyphen stands for a space."""

    def read(self, entries: Entries, name: str) -> Any:
        if not (text := first(entries, name).strip()):
            return None
        if self.numbers:
            return (self.numbers.several if self.several else self.numbers.one)(text, name)
        if self.several:
            return [part.strip() for part in text.split(",")]
        return re.sub(r"[\s-]*\s[\s-]*", "-", text) if self.is_name else text

    def write(self, value: Any, name: str) -> Entries:
        return {} if value in (None, self.default) else {name: [self.show(value)]}

    def show(self, value: Any) -> str:
        texts = [str(part) for part in as_list(value)]
        if self.numbers:
            # 1.234 would be refused when the form comes back.
            texts = [text.removesuffix(".0") + "0" * could_be_thousands(text) for text in texts]
        return ", ".join(texts)

    def suits(self, column: ColumnProfile) -> bool:
        if not self.numbers:
            return True
        return column.is_quantity if self.numbers.or_dates else column.is_numeric


@dataclass(frozen=True, kw_only=True)
class Choice(Field):
    widget = "choice"

    options: dict[str, Any]
    """The value for each text that is sent."""
    captions: dict[str, str] = field(default_factory=dict)
    """Words to show in place of a text."""

    def read(self, entries: Entries, name: str) -> Any:
        text = first(entries, name)
        return self.options.get(text, text or None)

    def write(self, value: Any, name: str) -> Entries:
        wanted = as_list(self.default if value is None else value)
        return {name: [text for text, option in self.options.items() if option in wanted]}


@dataclass(frozen=True, kw_only=True)
class Choices(Choice):
    widget = "choices"

    def read(self, entries: Entries, name: str) -> Any:
        chosen = [self.options.get(text, text) for text in entries.get(name, [])]
        # Unticking all of a default must not bring the default back.
        return chosen if chosen or self.default else None


@dataclass(frozen=True, kw_only=True)
class Values(Field):
    """Of the column chosen beside it: picked where the profile lists them, and else typed."""

    widget = "values"

    several: bool
    takes_blank: bool = False
    """Whether its list may hold null, which stands for a blank."""
    takes_none: bool = False
    """Whether it is always a list, and an empty one says something else than leaving it out."""

    def read(self, entries: Entries, name: str) -> Any:
        texts = self.texts(entries, name)
        if first(entries, f"{name}:none"):
            if texts:
                raise InvalidInput(f'{name}: tick some values or "none of them", not both.')
            return []
        if first(entries, f"{name}:blank"):
            return [*texts, None]
        return texts[0] if len(texts) == 1 and not self.takes_none else texts or None

    def write(self, value: Any, name: str) -> Entries:
        return {
            name: [str(entry) for entry in as_list(value) if entry is not None],
            f"{name}:blank": ["on"] * (None in as_list(value)),
            f"{name}:none": ["on"] * (value == []),
        }

    def suits(self, column: ColumnProfile) -> bool:
        """A measurement would only fill the page with boxes."""
        is_measurement = column.type in ("integer", "number", "date") and column.distinct > 20
        return not (self.takes_none and is_measurement)

    def texts(self, entries: Entries, name: str) -> list[str]:
        typed = first(entries, f"{name}:typed").splitlines()
        return [text for text in (*entries.get(name, []), *typed) if text.strip()]

    def offered(
        self, column: ColumnProfile, entries: Entries, name: str
    ) -> list[tuple[str, int, bool]]:
        """Each value of the column or of the entries, its number of rows, and if it is picked."""
        picked = {value_key(text): text for text in self.texts(entries, name)}
        values = {value_key(v.value): (v.value, v.count) for v in column.values or []}
        if values:
            values |= {key: (text, 0) for key, text in picked.items() if key not in values}
        keys = sorted(values, key=key_order) if column.is_numeric else values
        return [(*values[key], key in picked) for key in keys]


@dataclass(frozen=True, kw_only=True)
class Group(Field):
    widget = "group"

    fields: list[Field]

    @property
    def parts(self) -> list[Field]:
        return self.fields

    @property
    def about_a_column(self) -> bool:
        """If so its other fields wait for the column, and count for nothing without it."""
        return self.fields[0].key == "column"

    def is_filled(self, entries: Entries, name: str) -> bool:
        return any(first(entries, path(name, f.key)) for f in self.fields if f.default is None)

    def read(self, entries: Entries, name: str) -> Any:
        if self.about_a_column and not first(entries, path(name, "column")):
            return None
        values = ((f, f.read(entries, path(name, f.key))) for f in self.fields)
        return {f.key: value for f, value in values if value not in (None, f.default)} or None

    def write(self, value: Any, name: str) -> Entries:
        values = {"column": value} if isinstance(value, str) else value or {}
        entries: Entries = {}
        for part in self.fields:
            entries |= part.write(values.get(part.key), path(name, part.key))
        return entries


@dataclass(frozen=True, kw_only=True)
class Rows(Field):
    """A list of groups. The form always ends it with an empty one."""

    widget = "rows"

    row: Group
    other: Group | None = None
    """Another shape of row, which is told by the fields that `row` lacks."""

    @property
    def parts(self) -> list[Field]:
        return self.row.fields + (self.other.fields if self.other else [])

    def read(self, entries: Entries, name: str) -> Any:
        return list(self.filled(entries, name).values()) or None

    def write(self, value: Any, name: str) -> Entries:
        entries: Entries = {}
        for number, row in enumerate(value or []):
            shape = self._shape(row if isinstance(row, dict) else {})
            entries |= shape.write(row, f"{name}.{number}")
        return entries

    def filled(self, entries: Entries, name: str) -> dict[int, Any]:
        shapes = self.shapes(entries, name).items()
        return {number: shape.read(entries, f"{name}.{number}") for number, shape in shapes}

    def shapes(self, entries: Entries, name: str) -> dict[int, Group]:
        """Of the rows that hold something, be it at fault."""
        numbered = re.compile(rf"{re.escape(name)}\.([0-9]{{1,3}})\.(\w*)")
        keys: dict[int, set[str]] = {}
        for key, texts in entries.items():
            if (match := numbered.match(key)) and any(texts):
                keys.setdefault(int(match[1]), set()).add(match[2])
        shapes = {number: self._shape(keys[number]) for number in sorted(keys)}
        for number, shape in list(shapes.items()):
            with suppress(InvalidInput):
                if not shape.read(entries, f"{name}.{number}"):
                    del shapes[number]
        return shapes

    def _shape(self, keys: Iterable[str]) -> Group:
        strange = set(keys) - {part.key for part in self.row.fields}
        return self.other if self.other and strange else self.row


@dataclass(frozen=True, kw_only=True)
class ByColumn(Rows):
    """An object whose keys are columns, as rows of a column and its value."""

    def read(self, entries: Entries, name: str) -> Any:
        key, values = self.row.fields[1].key, {}
        for row in self.filled(entries, name).values():
            if row["column"] in values:
                raise InvalidInput(f"{name}: column {row['column']!r} is named more than once.")
            if key not in row:
                raise InvalidInput(f"{name}: give the {key} for column {row['column']!r}.")
            values[row["column"]] = row[key]
        return values or None

    def write(self, value: Any, name: str) -> Entries:
        key = self.row.fields[1].key
        return super().write([{"column": c, key: v} for c, v in (value or {}).items()], name)


@dataclass(frozen=True, kw_only=True)
class ToColumn(Rows):
    """An object whose values are columns, as rows of a column and the group that it is of."""

    def read(self, entries: Entries, name: str) -> Any:
        rows = self.filled(entries, name).values()
        columns = {row.get("group", row["column"]): row["column"] for row in rows}
        if len(columns) < len(rows):
            raise InvalidInput(f"{name}: a group is named more than once.")
        return columns or None

    def write(self, value: Any, name: str) -> Entries:
        return super().write([{"column": c, "group": g} for g, c in (value or {}).items()], name)


@dataclass(frozen=True, kw_only=True)
class Either(Field):
    """A plain field, or a group in its place."""

    widget = "either"

    plain: Field
    group: Group

    @property
    def parts(self) -> list[Field]:
        return self.group.fields

    def read(self, entries: Entries, name: str) -> Any:
        plain, group = self.plain.read(entries, name), self.group.read(entries, name)
        if plain is not None and group is not None:
            raise InvalidInput(f"{name}: fill in one of its two parts, not both.")
        return plain if group is None else group

    def write(self, value: Any, name: str) -> Entries:
        return (self.group if isinstance(value, dict) else self.plain).write(value, name)


def within(fields: Iterable[Field]) -> Iterator[Field]:
    """Each field, and then its parts at any depth."""
    for each in fields:
        yield each
        yield from within(each.parts)


def path(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key

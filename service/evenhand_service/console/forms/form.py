"""A whole form: the main fields, those folded away, and what has been entered."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic import ValidationError

from evenhand.analyses.kind import Kind
from evenhand.analyses.spec import Spec
from evenhand.errors import EvenhandError, InvalidInput
from evenhand.files.reading import ReadOptions
from evenhand.resources import PlanSummary
from evenhand.tables import ColumnProfile
from evenhand_service.console.forms.entries import Entries
from evenhand_service.console.forms.fields import Choice, Field, Group
from evenhand_service.console.forms.schema import fields_of


@dataclass(frozen=True)
class Form:
    main: list[Field]
    more: list[Field]
    columns: dict[str, ColumnProfile] = field(default_factory=dict)
    entries: Entries = field(default_factory=dict)

    def holding(self, entries: Entries) -> Self:
        return replace(self, entries=entries)

    def showing(self, values: Mapping[str, Any]) -> Self:
        return self.holding(self._whole.write(values, ""))

    def read(self) -> dict[str, Any]:
        """The fields that are not at their defaults."""
        return self._whole.read(self.entries, "") or {}

    def faulted(self, error: EvenhandError | None) -> set[str]:
        """The keys of the fields that begin a sentence of the error."""
        return set(re.findall(r"(?:^|\. )([a-z_]+)[.:\[]", str(error or "")))

    def unfolded(self, error: EvenhandError | None) -> bool:
        """Whatever is set, at fault or advised by the error must be in sight."""
        try:
            keys = set(self.read()) | self.faulted(error)
        except InvalidInput:
            return True
        return any(field.key in keys or f"`{field.key}`" in str(error) for field in self.more)

    @property
    def _whole(self) -> Group:
        return Group(key="", fields=self.main + self.more)


def job_form(kind: Kind, columns: Sequence[ColumnProfile], plans: Sequence[PlanSummary]) -> Form:
    """The main fields are the required ones, and those that the kind's example sets."""
    by_name = {column.name: column for column in columns}
    fields = {field.key: field for field in fields_of(kind.spec, list(by_name))}
    del fields["kind"], fields["dataset"]
    if "plan" in fields:
        options = {f"{plan.name}@{plan.version}": plan.id for plan in plans}
        fields["plan"] = Choice(key="plan", required=True, options=options)
    keys = [key for key in dict.fromkeys([*kind.example, *fields]) if key in fields]
    main = [fields[key] for key in keys if key in (*kind.example, "title") or fields[key].required]
    main.sort(key=lambda field: (not field.required, field.key in ("name", "id_column", "title")))
    more = [field for field in fields.values() if field not in main]
    more.sort(key=lambda field: field.key in Spec.model_fields)
    return Form(main, more, by_name)


def as_chosen(kind: Kind, spec: Mapping[str, Any]) -> dict[str, Any]:
    """A stored spec less the defaults that follow from other fields, and must change with them."""
    chosen, whole = dict(spec), kind.parse(spec).model_dump()
    for key, about in kind.spec.model_fields.items():
        if about.default is None and spec.get(key) is not None:
            with suppress(InvalidInput):
                if kind.parse(chosen | {key: None}).model_dump() == whole:
                    del chosen[key]
    return chosen


def upload_form() -> Form:
    return Form([], fields_of(ReadOptions)).showing({})


def read_options(form: Form) -> ReadOptions:
    try:
        return ReadOptions.model_validate(form.read())
    except ValidationError as error:
        raise InvalidInput.from_validation(error) from None

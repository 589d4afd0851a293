"""A whole form: the main fields, those folded away, and what has been entered."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from evenhand.analyses.kind import Kind
from evenhand.analyses.spec import Spec
from evenhand.errors import InvalidInput
from evenhand.files.reading import ReadOptions
from evenhand.resources import PlanSummary
from evenhand.tables import ColumnProfile
from evenhand_service.console.forms.entries import Entries
from evenhand_service.console.forms.faults import Fault, faults_of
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
        """What is set, and what the menus show: other fields may imply another default."""
        menus = [menu for menu in self._whole.fields if menu.widget == "choice"]
        shown = {menu.key: menu.read(self.entries, menu.key) for menu in menus}
        return {key: value for key, value in shown.items() if value is not None} | self.changes()

    def changes(self) -> dict[str, Any]:
        """The fields that are not at their defaults."""
        return self._whole.read(self.entries, "") or {}

    def holds(self, name: str) -> bool:
        return any(texts for key, texts in self.entries.items() if key.partition(":")[0] == name)

    def faults(self, error: object) -> list[Fault]:
        return faults_of(str(error), self._whole.fields, self.entries) if error else []

    def unfolded(self, error: object) -> bool:
        """Whatever is set, at fault or advised by the error must be in sight."""
        try:
            keys = set(self.changes())
        except InvalidInput:
            return True
        for fault in self.faults(error):
            keys |= fault.also | ({fault.field.key} if fault.field else set())
        return any(field.key in keys for field in self.more)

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
    marks = {".": "point", ",": "comma"}
    fields = fields_of(ReadOptions)
    named = [replace(f, captions=marks) if isinstance(f, Choice) else f for f in fields]
    return Form([], [*named]).showing({})


def read_options(form: Form) -> ReadOptions:
    return ReadOptions.from_input(form.read())

"""Which field stands for which shape of JSON schema."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import Any

from evenhand.model import Model
from evenhand_service.console.forms.fields import (
    PLAN_NAME,
    ByColumn,
    Choice,
    Choices,
    Either,
    Field,
    Group,
    Rows,
    Text,
    ToColumn,
    Values,
)
from evenhand_service.console.forms.typed import Numbers

Schema = dict[str, Any]

_COLUMN = {"type": "string", "format": "column"}


def fields_of(model: type[Model], columns: Sequence[str] = ()) -> list[Field]:
    schema = _schema(model)
    return _Builder(schema.get("$defs", {}), columns).properties(schema)


@cache
def _schema(model: type[Model]) -> Schema:
    return model.model_json_schema()


def _is_value(shapes: list[Schema]) -> bool:
    return {shape["type"] for shape in shapes} >= {"string", "boolean", "number"}


def _numbers(shapes: list[Schema], description: str) -> Numbers:
    fractions = [shape for shape in shapes if shape["type"] == "number"]
    bounded = [shape for shape in fractions if shape.keys() & {"minimum", "exclusiveMinimum"}]
    percent_below = 0.0
    if bounded and "units" not in description:
        # Where a count may stand as well, 100% would be read as one row.
        percent_below = inf if bounded[0].get("maximum") == 1 else 100
    return Numbers(
        words=tuple(shape["const"] for shape in shapes if "const" in shape),
        or_dates=any(shape.get("format") == "date" for shape in shapes),
        percent_below=percent_below,
    )


@dataclass(frozen=True)
class _Builder:
    definitions: dict[str, Schema]
    columns: Sequence[str]

    def properties(self, schema: Schema) -> list[Field]:
        return [
            self.field(inner, key=key, required=key in schema.get("required", []))
            for key, inner in schema["properties"].items()
        ]

    def field(self, schema: Schema, *, key: str, required: bool = False) -> Field:
        shapes = self.shapes(schema)
        about: dict[str, Any] = {
            "key": key,
            "required": required,
            "default": schema.get("default"),
            "description": schema.get("description", shapes[0].get("description", "")),
        }
        objects = [shape for shape in shapes if shape["type"] == "object"]
        others = [shape for shape in shapes if shape["type"] != "object"]
        if objects and others:
            plain = self.field({"anyOf": others}, key=key)
            return Either(plain=plain, group=self.group(objects[0], key=key), **about)
        if objects and "properties" in objects[0]:
            return Group(fields=self.properties(objects[0]), **about)
        if objects:
            value = self.field(objects[0]["additionalProperties"], key="value", required=True)
            if objects[0]["additionalProperties"].get("format") == "column":
                group = Text(key="group", description="By default the name of the column.")
                row = Group(key=key, fields=[self.field(_COLUMN, key="column"), group])
                return ToColumn(row=row, **about)
            row = Group(key=key, fields=[self.field(_COLUMN, key="column"), value])
            return ByColumn(row=row, **about)
        if arrays := [shape for shape in shapes if shape["type"] == "array"]:
            items = self.shapes(arrays[0]["items"])
            if rows := [item for item in items if "properties" in item]:
                other = self.group(rows[1], key=key) if len(rows) > 1 else None
                return Rows(row=self.group(rows[0], key=key), other=other, **about)
            if _is_value(items):
                blank = {"type": "null"} in arrays[0]["items"]["anyOf"]
                return Values(several=True, takes_blank=blank, takes_none=len(shapes) == 1, **about)
            return self.scalars(items, several=True, **about)
        return self.scalars(shapes, several=False, **about)

    def group(self, schema: Schema, *, key: str) -> Group:
        description = schema.get("description", "")
        return Group(key=key, description=description, fields=self.properties(schema))

    def scalars(self, shapes: list[Schema], *, several: bool, **about: Any) -> Field:
        types = {shape["type"] for shape in shapes}
        choice = Choices if several else Choice
        if _is_value(shapes):
            return Values(several=several, **about)
        if shapes[0].get("format") == "column":
            return choice(options={name: name for name in self.columns}, **about)
        if types == {"boolean"}:
            return choice(options={"yes": True, "no": False}, **about)
        if all("enum" in shape or "const" in shape for shape in shapes):
            values = [value for shape in shapes for value in shape.get("enum") or [shape["const"]]]
            return choice(options={str(value): value for value in values}, **about)
        if types & {"integer", "number"}:
            return Text(numbers=_numbers(shapes, about["description"]), several=several, **about)
        return Text(several=several, is_name=shapes[0].get("pattern") == PLAN_NAME, **about)

    def shapes(self, schema: Schema) -> list[Schema]:
        """The alternatives that a schema allows, null apart."""
        if "$ref" in schema:
            return self.shapes(self.definitions[schema["$ref"].rpartition("/")[2]])
        if alternatives := schema.get("anyOf") or schema.get("oneOf"):
            return [shape for inner in alternatives for shape in self.shapes(inner)]
        return [] if schema["type"] == "null" else [schema]

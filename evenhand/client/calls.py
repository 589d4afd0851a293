"""What the client's groups of methods share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

from evenhand.client.connection import Connection

if TYPE_CHECKING:
    from evenhand.resources import Item


class Identified(Protocol):
    @property
    def id(self) -> str: ...


Reference = str | Identified
"""An id, or an object that has one."""


class Calls:
    connection: Connection

    def _list(
        self, collection: str, model: type[Item], **filters: Reference | None
    ) -> Iterator[Item]:
        query = {name: id_of(value) for name, value in filters.items() if value is not None}
        return (read(model, fields) for fields in self.connection.items(collection, **query))


def id_of(reference: Reference) -> str:
    return reference if isinstance(reference, str) else reference.id


def read(model: type[Item], fields: Any) -> Item:
    """A later service may add fields."""
    return model.model_validate(fields, extra="ignore")

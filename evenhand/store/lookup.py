"""Find and list what a workspace owns. Another workspace's ids look like ids of nothing."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Literal, TypeVar

from sqlalchemy import ColumnElement, select, tuple_
from sqlalchemy.orm import Session

from evenhand.errors import InvalidInput, NotFound
from evenhand.resources import Item, Page
from evenhand.store.tables import Owned
from evenhand.tables.values import printable

Row = TypeVar("Row", bound=Owned)

ID = re.compile(r"[a-z]+_[0-9a-f]{20}")
_CURSOR = re.compile(rf"([0-9]{{1,12}}\.[0-9]{{1,12}})-({ID.pattern})")


def find(
    session: Session,
    table: type[Row],
    workspace: str,
    row_id: str,
    *,
    lock: Literal["share", "update"] | None = None,
) -> Row:
    """Lock it with `share` to depend on it, and with `update` to change or delete it."""
    query = select(table).where(table.id == row_id, table.visible_in(workspace))
    if lock:
        query = query.with_for_update(read=lock == "share").execution_options(
            populate_existing=True
        )
    row = session.scalar(query) if ID.fullmatch(row_id) else None
    if row is None:
        raise NotFound(f"There is no {table.noun} {row_id[:120]!r} in this workspace.")
    return row


def having(table: type[Row], **wanted: str | None) -> list[ColumnElement[bool]]:
    """A condition for each column that a list is filtered by."""
    given = {name: value for name, value in wanted.items() if value is not None}
    return [getattr(table, name) == printable(value) for name, value in given.items()]


def page(
    session: Session,
    table: type[Row],
    show: Callable[[Row], Item],
    *conditions: ColumnElement[bool],
    cursor: str | None,
    limit: int,
    keep: Callable[[Row], bool] | None = None,
) -> Page[Item]:
    """`keep` is for a condition that the database cannot judge."""
    query = select(table).where(*conditions).order_by(table.created_at.desc(), table.id.desc())
    if cursor is not None:
        if not (match := _CURSOR.fullmatch(cursor)):
            raise InvalidInput("`cursor` must be the `next` of an earlier page.")
        query = query.where(tuple_(table.created_at, table.id) < (float(match[1]), match[2]))
    found = session.scalars(query if keep else query.limit(limit + 1)).all()
    rows = list(islice(filter(keep, found), limit + 1))
    last = rows[limit - 1] if len(rows) > limit else None
    return Page(
        items=[show(row) for row in rows[:limit]],
        next=f"{last.created_at!r}-{last.id}" if last else None,
    )

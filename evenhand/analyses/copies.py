"""Datasets that hold several completed copies of the same rows, one under the other."""

from collections.abc import Mapping

from evenhand.errors import InvalidInput
from evenhand.tables import Profile
from evenhand.tables.copies import copy_column_name
from evenhand.tables.profile import ColumnProfile, name_key

ONE_COPY = (
    "These rows are one completed copy. Its drawn values count as if they had been observed, "
    "so intervals are too narrow and tests too sure. An audit of all copies allows for that."
)


def copy_column(profile: Profile) -> ColumnProfile | None:
    return profile.column(name) if (name := copy_column_name(profile.names)) else None


def stacked_by(profile: Profile, where: Mapping[str, object]) -> ColumnProfile | None:
    """The column that numbers the copies, unless there is only one or `where` keeps just one."""
    column = copy_column(profile)
    if column is None or column.distinct < 2:
        return None
    wanted = {name_key(name): values for name, values in where.items()}.get(name_key(column.name))
    return None if isinstance(wanted, list) and len(wanted) == 1 else column


def require_one_copy(profile: Profile, where: Mapping[str, object], kind: str) -> None:
    if column := stacked_by(profile, where):
        raise InvalidInput(
            f"Column {column.name!r} shows that the dataset holds {column.distinct:,} completed "
            f"copies of the same rows. `{kind}` would count each person that many times: only an "
            f"`audit` pools copies. Use the original data, or one copy with `where`: "
            f'{{"{column.name}": [1]}}.'
        )


def one_copy_notes(profile: Profile, where: Mapping[str, object]) -> list[str]:
    return [ONE_COPY] if copy_column(profile) and not stacked_by(profile, where) else []

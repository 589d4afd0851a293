"""An audit over completed copies: what cannot be pooled, and who the people are."""

from typing import TYPE_CHECKING

from evenhand.errors import InvalidInput
from evenhand.tables import Rows, Table
from evenhand.tables.probabilities import columns_read, probable
from evenhand.tables.profile import ColumnProfile

if TYPE_CHECKING:
    from evenhand.analyses.audit.spec import AuditSpec
    from evenhand.methods.arrays import Codes

NOT_POOLED = {
    "id_column": "the draws took each row for a different person",
    "count": "one draw was made for each row, and not for each of its people",
    "features": "a person's nearest match would be their own copy",
    "stages": "a blank at a stage that was never reached is not a missing value",
    "preset": "its tables count people by what is recorded of them, and not by draws",
    "probabilities": "the draws were not made within the probable groups",
    "top": "the cut would differ from copy to copy. Give it as `favorable_at_least`",
}
ORIGINAL = "0"
"""Other programs keep the rows with their holes under this number."""


def require_poolable(spec: "AuditSpec", column: ColumnProfile) -> None:
    given = dict(spec) | {
        "probabilities": probable(spec.sensitive),
        "top": any(label and label.top for label in (spec.outcome, spec.prediction)),
    }
    held = f"Column {column.name!r} shows that the dataset holds completed copies of the same rows"
    for field, why in NOT_POOLED.items():
        if given[field]:
            raise InvalidInput(
                f"{held}, and `{field}` cannot be pooled over them: {why}. Leave it out, or audit "
                "the original data."
            )
    if column.name in columns_read([*spec.sensitive, *spec.given]):
        raise InvalidInput(f"{held}. Leave it out of the spec: the audit pools over it.")
    sizes = [each.count for each in column.values or [] if each.value != ORIGINAL]
    if column.missing or len(set(sizes)) != 1:
        raise InvalidInput(
            f"{held}, but they are not up to 200 copies of one size with a number in every row. "
            "The file may have been cut short or filtered. Upload all of it, and use `where`."
        )


def read_copies(table: Table, column: str) -> tuple[Table, "Codes"]:
    """The rows of the completed copies, and (n,) each one's copy, from 0."""
    found = table.categories(column)
    if ORIGINAL in found.names:
        table = table.without(found.codes == found.names.index(ORIGINAL), "not imputed")
        found = table.categories(column)
    if len(found.names) < 2:
        raise InvalidInput(
            f"Pooling needs two completed copies, and the rows that are used lie in fewer. To "
            f'audit one copy alone, name it in `where`: {{"{column}": [1]}}.'
        )
    return table, found.codes


def rows_of_a_copy(rows: Rows, copies: int) -> Rows:
    """On average, since a filter may keep other rows in each."""
    excluded = {why: round(n / copies) for why, n in rows.excluded.items() if why != "not imputed"}
    used = round(rows.used / copies)
    return Rows(total=used + sum(excluded.values()), used=used, excluded=excluded)

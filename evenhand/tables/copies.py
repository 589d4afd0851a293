"""The column that numbers completed copies of the same rows, which survives any download."""

from collections.abc import Iterable

from evenhand.tables.profile import name_key

COPY_COLUMN = "imputation_copy"
# As R's mice, SAS, SPSS and Stata name it.
_KEYS = frozenset(map(name_key, (COPY_COLUMN, ".imp", "_Imputation_", "Imputation_", "_mi_m")))


def copy_column_name(names: Iterable[str]) -> str | None:
    return next((name for name in names if name_key(name) in _KEYS), None)

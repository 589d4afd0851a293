"""Small tables, and audits of them in this process."""

import polars as pl

from evenhand.analyses.audit import KIND
from evenhand.analyses.kind import run_locally
from evenhand.tables import Table

HIRED = {"column": "decision", "favorable": "hired"}


def decisions(**groups):
    """A table from `name=(hired, rows)`."""
    return pl.DataFrame(
        [
            {"group": name, "decision": "hired" if row < hired else "rejected"}
            for name, (hired, rows) in groups.items()
            for row in range(rows)
        ]
    )


def audit(frame, **spec):
    """By default, of the column `decision` by the column `group`."""
    if not spec.keys() & {"outcome", "prediction", "score"}:
        spec["prediction"] = HIRED
    return run_locally(KIND, {"sensitive": ["group"], **spec}, Table(pl.DataFrame(frame)), None)


def by_name(attribute):
    return {" / ".join(group.group): group for group in attribute.groups}


def groups_of(frame, **spec):
    return by_name(audit(frame, **spec).attributes[0])


def label(column):
    return {"column": column, "favorable": 1}

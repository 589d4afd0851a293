from typing import Literal

from evenhand.analyses.spec import Spec
from evenhand.plans.plan import OnUnknown


class TransformSpec(Spec):
    """Apply a stored plan to a dataset, and keep the result as a new dataset."""

    kind: Literal["transform"]
    plan: str
    """A plan's id, `name@version`, or `name` for its newest version."""
    on_unknown: OnUnknown = "fail"
    """What to do with a row whose group, stratum or category the plan has not seen."""

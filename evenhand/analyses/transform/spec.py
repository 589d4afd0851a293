"""The spec of a batch that goes through a stored plan."""

from typing import Literal, Self

from pydantic import Field

from evenhand.analyses.spec import Spec
from evenhand.plans.plan import OnUnknown, Seed


class TransformSpec(Spec):
    """Apply a stored plan to a dataset, and keep the result as a new dataset."""

    kind: Literal["transform"]
    seed: Seed = Field(default_factory=int)
    """Fixes the plan's draws. By default it comes from the dataset's hash."""
    plan: str
    """A plan's id, `name@version`, or `name` for its newest version."""
    on_unknown: OnUnknown = "fail"
    """What to do with a row whose group, stratum or category the plan has not seen."""

    def seeded(self, dataset_sha256: str) -> Self:
        """With one default seed for all, the first row of every batch would get the same draw."""
        if "seed" in self.model_fields_set:
            return self
        # 52 bits, which JavaScript holds exactly.
        return self.model_copy(update={"seed": int(dataset_sha256[:13], 16)})

"""What a search for alternatives finds. Selected always means favorable."""

from typing import Literal

from evenhand.analyses.checks import CheckStatus
from evenhand.analyses.compare.result import Compared
from evenhand.analyses.result import Result
from evenhand.methods.alternatives.rules import Family
from evenhand.model import Model
from evenhand.tables import Group

Method = Literal["plain", "constrained", "reweighed", "dropped"]
RuledOut = Literal[
    "misses the selection rate", "no better than guessing", "only nearer to selecting all or none"
]
Doubt = Literal["baseline", "features"]


class Point(Model):
    """A model's figures on the searched rows, each decided by a fit to the other folds."""

    candidate: int | None = None
    """Its number in `tried`. Null for today's model."""
    model: Family | None = None
    method: Method | Literal["today"]
    dropped: str | None = None
    """The feature that it does without."""
    aim: float | None = None
    """The gap that it was fitted to."""
    accuracy: float
    gap: float
    selection_rate: float
    ruled_out: RuledOut | None = None


class Judged(Model):
    """A model on the held-out rows. Each `change` is from the baseline, paired by row."""

    search: Point
    """What it is, with the figures that the choice went by."""
    accuracy: Compared
    gap: Compared
    """The `rule`'s."""
    selection_rate: Compared
    gaps: dict[str, Compared]
    """Every gap of an audit."""


class GroupChange(Model):
    group: Group
    count: int
    """Of held-out rows, as are the next two."""
    gained: int
    """Selected by the chosen model and not by the baseline."""
    lost: int
    before: dict[str, Compared] | None
    after: dict[str, Compared] | None
    """`selection_rate`, `tpr`, `fpr` and `accuracy`. Null for a group that is `left_out`."""


class FeatureWeight(Model):
    """Its weight is the share of decisions that change when its values are shuffled."""

    column: str
    before: float
    """In the ordinary model of the chosen one's family."""
    after: float
    proxy_auc: float
    """How well it alone tells the `proxies.group` from the rest."""


class Proxies(Model):
    """The adjustment is the chosen model's score less that of its family's ordinary model."""

    group: Group
    """The one that the adjustment raises most."""
    adjustment_auc: float
    """How well the adjustment tells that group from the rest: 0.5 not at all, and 1 perfectly."""
    features_auc: float
    """How well boosted trees on the features that it reads do."""


class Leaf(Model):
    conditions: list[str]
    selected: bool


class Chosen(Judged):
    limit: CheckStatus
    """Whether the held-out interval is within `max_gap` or `max_loss`, outside it, or neither."""
    narrower: bool
    """Whether its held-out gap is below the baseline's beyond chance."""
    groups: list[GroupChange]
    features: list[FeatureWeight]
    """Those whose weight rose most come first."""
    proxies: Proxies
    leaves: list[Leaf] | None
    """The whole model, if it is a `tree`."""


class AlternativesResult(Result):
    searched_rows: int
    held_out_rows: int
    selection_rate: float | None
    """The share that candidates had to select."""
    left_out: list[Group]
    """Groups with too few searched rows. No gap covers them."""
    baseline: Judged
    doubt: Doubt | None
    """`baseline` if today's model is far more accurate than any ordinary one, as when it was
    trained on these rows. `features` if an ordinary one halves its errors, as when a feature was
    recorded after the outcome."""
    frontier: list[Point]
    """The candidates that no other beats in both accuracy and gap, the fairest first."""
    chosen: Chosen | None
    """Null if none was found."""
    candidates: list[Point]
    tried: str
    """The id of a dataset with a row for each of the `candidates`."""
    plan: str | None

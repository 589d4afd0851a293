"""What a post-processor is asked to do."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from evenhand.analyses.features import check_features, encoded_widths
from evenhand.analyses.spec import PlanSpec, Spec, require_separate
from evenhand.errors import InvalidInput, TooLarge, listing
from evenhand.methods.minimax.solver_names import Solver, require_installed
from evenhand.methods.mitigation.cutoffs import Rule
from evenhand.plans.postprocess import Method
from evenhand.tables import (
    ColumnName,
    ColumnNames,
    Label,
    NumberColumn,
    Profile,
    Score,
    Sensitive,
    require_references,
)

FITTED: tuple[Method, ...] = ("subgroup", "instantaneous")
"""The methods that fit a score. The others take an existing one."""

MEND_GROUPS = "Merge groups with `rest` or `cuts`, or leave them out with `where`."

# The work grows with the cube of a score's coefficients, and faster inside a solver.
MAX_COEFFICIENTS: dict[Solver | None, int] = {None: 2_500, "clarabel": 300, "sdpa": 60}


def require_two_groups(names: Sequence[str]) -> None:
    if len(names) > 2:
        raise InvalidInput(
            f"The published problems are for two groups, and there are {len(names)}: "
            f"{listing(names)}. {MEND_GROUPS} The formulation 'minimax' takes any number."
        )


def require_few_coefficients(
    count: int, solver: Solver | None, *, competing: int | None = None
) -> None:
    """`competing` is the limit for a fit in which cells compete for the coefficients."""
    if count > (most := competing or MAX_COEFFICIENTS[solver]):
        scope = f" for the solver {solver!r}" if solver else " for this fit" * bool(competing)
        raise TooLarge(
            f"`features` make {count:,} coefficients, one for each number and each value of a "
            f"category: over the limit of {most:,}{scope}. Leave out the "
            "categories with the most values, or merge their rare values."
        )


def without_tolerance(spec: dict[str, Any]) -> None:
    """Version 1 met each rule exactly."""
    spec["tolerance"] = 0


class PostprocessFields(Spec):
    """What `postprocess` and `postprocess_study` have in common."""

    judges_groups: ClassVar[bool] = True

    sensitive: Sensitive
    """The groups are the intersection of these attributes."""
    outcome: Label
    """What really happened. Thresholds are chosen and judged against it."""
    rule: Rule
    """How scores become decisions. It has no default, because it decides what fair means."""
    selection_rate: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of all rows to select, such as 0.2. By default the most accurate share."""
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.01
    """How far the rule's rates may differ on the fitted rows, so that no decision needs a random
    draw. 0 meets the rule exactly."""
    weight: NumberColumn | None = None
    """A column of sampling weights, for the score, the thresholds and every figure."""
    features: ColumnNames = Field(default_factory=list)
    """What `subgroup` and `instantaneous` fit their score from."""
    categorical: ColumnNames = Field(default_factory=list)
    """Features whose numbers are only codes."""
    target: NumberColumn | None = None
    """A number to fit the score to. By default the outcome, with favorable as 1."""
    target_favorable: Literal["auto", "high", "low"] = "auto"
    """Which end of `target` is good. `auto` takes the end where favorable outcomes lie."""
    score: Score | None = None
    """The existing score that `thresholds` and `reject_option` decide on."""
    prediction: Label | None = None
    """Today's decisions, to compare with. By default a logistic regression stands in."""
    coefficients: Literal["per_group", "shared"] = "per_group"
    """Whether each group has a score of its own."""
    period: ColumnName | None = None
    """With it, `instantaneous` minimises the worst loss of any group in any period."""
    formulation: Literal["minimax", "published"] = "minimax"
    """`published` solves Johnson's equations 5.1 and 5.2 as printed, for two groups."""
    band: Annotated[float, Field(ge=0)] | None = None
    """For `reject_option`: how far the band reaches to each side of the boundary, in the score's
    units. By default the narrowest band that comes nearest to meeting `rule`."""

    def check_choices(
        self, profile: Profile, methods: Sequence[Method], solvers: Sequence[Solver]
    ) -> None:
        for solver in solvers:
            require_installed(solver)
        self._check_inputs(methods)
        self._check_columns(profile)
        if not self.where:
            width = sum(encoded_widths(profile, self.features, self.categorical).values())
            for limited in (None, *(solvers if set(methods) & set(FITTED) else ())):
                require_few_coefficients(width, limited)
        if "reject_option" in methods:
            require_references(
                self.sensitive, because="`reject_option` decides against the privileged group"
            )
        if self.formulation == "published":
            require_references(
                self.sensitive, because="The published problems treat the privileged group apart"
            )
            if self.coefficients == "shared" or self.period:
                raise InvalidInput(
                    "The published problems have neither shared `coefficients` nor a `period`. "
                    "Leave those out, or use the formulation 'minimax'."
                )
            for attribute in self.sensitive:
                if not (self.where or attribute.rest or attribute.cuts):
                    values = profile.column(attribute.column).values or []
                    require_two_groups([entry.value for entry in values])

    def _check_inputs(self, methods: Sequence[Method]) -> None:
        fitted = [method for method in methods if method in FITTED]
        others = [method for method in methods if method not in FITTED]
        if fitted and not self.features:
            raise InvalidInput(
                f"The method {fitted[0]!r} fits a score, so give its `features`. To decide on an "
                "existing `score`, use the method 'thresholds'."
            )
        if others and self.score is None:
            raise InvalidInput(f"The method {others[0]!r} needs an existing `score`.")
        if self.score and not others:
            raise InvalidInput(
                f"The method {listing(fitted)} fits a new score and does not read `score`. List "
                "that column in `features`, name it as `target`, or use the method 'thresholds'."
            )
        if not fitted and (self.target or self.formulation == "published"):
            raise InvalidInput(
                f"The method {listing(others)} fits no score. Leave out `target` and `formulation`."
            )
        if self.target_favorable != "auto" and not self.target:
            raise InvalidInput(
                "`target_favorable` goes only with a `target`. `outcome` and `score` each say for "
                "themselves what is favorable."
            )
        if self.selection_rate and (self.rule == "base_rate" or "reject_option" in methods):
            raise InvalidInput(
                "The rule 'base_rate' and the method 'reject_option' set the share selected "
                "themselves. Choose another, or leave out `selection_rate`."
            )
        if self.band is not None and "reject_option" not in methods:
            raise InvalidInput("`band` goes only with the method 'reject_option'.")

    def _check_columns(self, profile: Profile) -> None:
        check_features(profile, self.features, self.categorical, filtered=bool(self.where))
        require_separate(
            features=self.features,
            outcome=[self.outcome.column],
            # A number such as age may be a feature, and also be cut into groups.
            sensitive=[attribute.column for attribute in self.sensitive if not attribute.cuts],
        )
        require_separate(features=self.features, target=[self.target] if self.target else [])
        require_separate(
            outcome=[self.outcome.column],
            sensitive=[attribute.column for attribute in self.sensitive],
        )
        require_separate(outcome=[self.outcome.column], period=[self.period] if self.period else [])
        if self.weight:
            require_separate(weight=[self.weight], outcome=[self.outcome.column])


class PostprocessSpec(PostprocessFields, PlanSpec):
    kind: Literal["postprocess"]
    method: Method = "subgroup"
    """`subgroup` and `instantaneous` fit a score. The other two take `score` as it is."""
    solver: Solver | None = None
    """A solver that is named always runs. By default Clarabel does, except where plain linear
    algebra reaches the same scores much faster. `sdpa` is an optional install."""
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    """For `held_out`, each of this many parts is decided by a fit to the others."""

    def check(self, profile: Profile) -> None:
        self.check_choices(profile, [self.method], [self.solver] if self.solver else [])

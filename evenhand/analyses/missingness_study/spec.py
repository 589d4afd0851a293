"""What a missing-data study is asked to try."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Discriminator, Field, Tag

from evenhand.analyses.ampute.holes import Mechanism as MadeMechanism
from evenhand.analyses.ampute.holes import (
    Patterns,
    Proportion,
    Shape,
    driven_by_group,
    resolve_patterns,
)
from evenhand.analyses.features import FeatureSpec, encoded_widths
from evenhand.analyses.missingness_study.grids import (
    Boosting,
    Costs,
    Forest,
    Grid,
    Logistic,
    ModelName,
    Svm,
)
from evenhand.analyses.missingness_study.result import (
    CONSTANT_FILLS,
    Mechanism,
    Mitigation,
    Treatment,
)
from evenhand.analyses.spec import NoRepeats, require_separate
from evenhand.analyses.study import Share
from evenhand.errors import InvalidInput, TooLarge, listing
from evenhand.methods.alternatives.rules import Rule
from evenhand.methods.learners.tuning import Objective
from evenhand.methods.missing.amputation import Pattern
from evenhand.model import Model
from evenhand.tables import ColumnNames, Label, Profile, Sensitive, require_references

MIN_ROWS = 30
# Newton's method factors a square matrix of this size at every step.
MAX_ENCODED_COLUMNS = 3_000
# Combining holds every run's figures at once, and the result has a summary for each cell.
MAX_CELLS = 20_000
MAX_RUNS = 2_000_000
# The radial SVM holds four bytes for each row and landmark.
MAX_RADIAL_FEATURES = 512_000_000
# A mitigation learns something for each group.
MAX_MITIGATED_GROUPS = 50


class RelatedColumns(Model):
    """The features that a forest finds most important, in each repetition's training rows."""

    related_to: Literal["sensitive", "outcome", "both"]
    count: Annotated[int, Field(ge=1)] = 2


Columns = Annotated[
    Annotated[ColumnNames, Field(min_length=1), Tag("names")]
    | Annotated[RelatedColumns, Tag("related")],
    Discriminator(lambda given: "related" if isinstance(given, dict | RelatedColumns) else "names"),
]


class MissingnessStudySpec(FeatureSpec):
    """Make holes in complete rows, treat them, and compare the models with those of no holes."""

    judges_groups: ClassVar[bool] = True

    kind: Literal["missingness_study"]
    sensitive: Sensitive
    """The imputers see it and the models never do. MAR needs a `reference`: others lose more."""
    outcome: Label
    """What the models predict."""
    columns: Columns | None = None
    """The features to make holes in, or how to pick them. With `observed`, those whose holes are
    treated: by default all."""
    mechanisms: Annotated[list[Mechanism], Grid, NoRepeats] = Field(default=["mcar", "mar", "mnar"])
    """What drives the holes: chance alone (mcar), the group (mar), the lost value (mnar), or any
    of those for each row (mixed). `observed` makes none, and studies the data's own."""
    test_mechanism: MadeMechanism | None = None
    """What drives the test rows' holes, if not what drives those of the training rows."""
    proportions: Annotated[list[Proportion], Grid, NoRepeats] = Field(default=[0.5])
    """The expected shares of rows that get a hole."""
    treatments: Annotated[list[Treatment], Grid, NoRepeats] = Field(
        default=["listwise", "mode", "regression", "knn"]
    )
    """What to do about the holes: drop their rows (listwise), or fill them by one of the rest."""
    fairness: Annotated[
        list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=1, max_length=11), NoRepeats
    ] = Field(default=[0.0])
    """How far to move each group's fills towards those of all groups, from 0 to 1."""
    mitigations: Annotated[list[Mitigation], Grid, NoRepeats] = Field(default=["none"])
    """Remedies to try after each treatment, each fitted to the training rows."""
    rule: Rule = "demographic_parity"
    """The gap that `thresholds` and `alternatives` close, and that `best` judges by."""
    models: Annotated[list[ModelName], Grid, NoRepeats] = Field(
        default=["logistic", "forest", "boosting", "svm"]
    )
    """The classifiers to tune and fit on each treated training set."""
    objective: Literal["accuracy", "mcc", "cost"] = "accuracy"
    """What tuning seeks."""
    repetitions: Annotated[int, Field(ge=1, le=10_000)] = 30
    """How many random splits to try. More take longer and give narrower intervals."""
    shape: Shape = "right"
    """Which values of the driver run the most risk: high, low, middling or extreme.
    It has no effect on holes that are random or are driven by the group."""
    patterns: Patterns | None = None
    """By default each column alone in 80% of the rows, and all at once in 20%."""
    k: Annotated[int, Field(ge=1, le=100)] = 5
    """The number of donors for `knn`."""
    imputations: Annotated[int, Field(ge=2, le=50)] = 5
    """The number of completed copies for `multiple`."""
    test_share: Annotated[float, Field(ge=0.05, le=0.9)] = 1 / 3
    """The share of the rows that each repetition holds out to score the models."""
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    """The number of cross-validation folds for tuning."""
    thresholds: Annotated[list[Share], Grid, NoRepeats] = Field(
        default=[step / 20 for step in range(1, 20)]
    )
    """The cuts to try on the probabilities of `logistic`, `forest` and `boosting`."""
    costs: Costs = Field(default_factory=Costs)
    """For the metric and the objective `cost`."""
    logistic: Logistic = Field(default_factory=Logistic)
    forest: Forest = Field(default_factory=Forest)
    boosting: Boosting = Field(default_factory=Boosting)
    svm: Svm = Field(default_factory=Svm)

    @property
    def inputs(self) -> list[str]:
        """What the holes and the imputers can depend on: the features, then the attributes."""
        return [*self.features, *(attribute.column for attribute in self.sensitive)]

    @property
    def observed(self) -> bool:
        return "observed" in self.mechanisms

    @property
    def other_rule(self) -> Rule:
        """The gap that closing the `rule`'s is most apt to widen."""
        return "equal_opportunity" if self.rule == "demographic_parity" else "demographic_parity"

    @property
    def made_mechanisms(self) -> list[MadeMechanism]:
        """Those of the training rows and of the test rows."""
        every = (*self.mechanisms, self.test_mechanism)
        return [each for each in every if each is not None and each != "observed"]

    @property
    def named_columns(self) -> list[str]:
        """The features that may have holes."""
        return self.columns if isinstance(self.columns, list) else self.features

    def imputer(self, treatment: Treatment | None, fairness: float | None) -> dict[str, Any] | None:
        """The spec of `impute`, less `dataset`, that fills as the study does, if there is one."""
        if treatment in (None, "listwise") or (treatment == "multiple" and fairness):
            return None
        shared = {"features", "categorical", "where"}
        own = {"knn": {"k"}, "multiple": {"imputations"}}.get(treatment or "", set())
        if treatment not in CONSTANT_FILLS:
            shared |= {"sensitive", "outcome"} if treatment == "multiple" else {"sensitive"}
        fields = self.model_dump(mode="json", include=shared, exclude_defaults=True)
        fields |= self.model_dump(include=own)
        if treatment == "indicator" and not self.observed:
            # The holes were made, so the data itself may have none for a plan to flag.
            fields["columns"] = self.named_columns
        if fairness and treatment not in CONSTANT_FILLS:
            fields["fairness"] = fairness
        return {"kind": "impute", **fields, "method": treatment}

    def resolved_patterns(self, columns: Sequence[str]) -> list[Pattern]:
        """By position in `inputs`."""
        return resolve_patterns(self.patterns, columns, self.inputs.index, self.made_mechanisms)

    @property
    def driven_by_group(self) -> bool:
        return driven_by_group(self.resolved_patterns(self.named_columns), self.made_mechanisms)

    @property
    def goal(self) -> Objective:
        return Objective(self.objective, **dict(self.costs))

    def test_rows(self, rows: int) -> int:
        return round(rows * self.test_share)

    def check(self, profile: Profile) -> None:
        super().check(profile)
        sensitive = [attribute.column for attribute in self.sensitive]
        require_separate(features=self.features, sensitive=sensitive, outcome=[self.outcome.column])
        self._check_columns()
        if self.observed:
            self._check_observed()
        if self.driven_by_group:
            require_references(self.sensitive, because="MAR spares the privileged group")
        self.require_rows(profile.rows)
        self.require_few_cells(groups=2)
        if not self.where:
            self.require_room(profile.rows)
            require_narrow(encoded_widths(profile, self.features, self.categorical))

    def _check_observed(self) -> None:
        if len(self.mechanisms) > 1:
            raise InvalidInput(
                "`observed` keeps the rows that have holes, and the other `mechanisms` start from "
                "complete rows, so their figures could not be compared. Run two studies."
            )
        if self.test_mechanism or self.patterns or isinstance(self.columns, RelatedColumns):
            raise InvalidInput(
                "`observed` makes no holes. Leave out `test_mechanism` and `patterns`, and give "
                "`columns` as a list or not at all."
            )
        if self.treatments == ["listwise"]:
            raise InvalidInput("`listwise` is the baseline of `observed`. Add other `treatments`.")

    def _check_columns(self) -> None:
        if self.columns is None and not self.observed:
            raise InvalidInput(
                "columns: Name the features to make holes in. To study the holes that the data "
                "has, set `mechanisms` to ['observed']."
            )
        if isinstance(self.columns, RelatedColumns):
            if self.patterns:
                raise InvalidInput("`patterns` names its columns, so `columns` must list them.")
            if self.columns.count > len(self.features):
                raise InvalidInput(f"`columns.count` is over the {len(self.features)} features.")
        elif strays := [name for name in self.named_columns if name not in self.features]:
            raise InvalidInput(f"`columns` lists {listing(strays)}. Add it to `features`.")
        weighted = {name for pattern in self.patterns or () for name in pattern.weights}
        if strays := sorted(weighted - set(self.inputs)):
            raise InvalidInput(
                f"`patterns` weights {listing(strays)}, which is neither a feature nor sensitive."
            )

    def require_rows(self, rows: int) -> None:
        if rows < MIN_ROWS:
            raise InvalidInput(f"A study needs {MIN_ROWS} complete rows, and there are {rows}.")
        if (training := rows - self.test_rows(rows)) < self.folds:
            raise InvalidInput(f"{training} training rows are too few for {self.folds} `folds`.")

    def require_room(self, rows: int) -> None:
        most = MAX_RADIAL_FEATURES // self.svm.landmarks
        if "svm" in self.models and "radial" in self.svm.kernels and rows > most:
            raise TooLarge(
                f"With {self.svm.landmarks} landmarks the radial SVM takes up to {most:,} rows, "
                f"not {rows:,}. Lower `svm.landmarks`, or set `svm.kernels` to ['linear']."
            )

    def require_few_cells(self, *, groups: int) -> None:
        if self.mitigations != ["none"] and groups > MAX_MITIGATED_GROUPS:
            raise TooLarge(
                f"`mitigations` take up to {MAX_MITIGATED_GROUPS} groups, and there are "
                f"{groups:,}. Merge groups with `rest` or `cuts`."
            )
        filled = 2 * len(self.fairness) * sum(each != "listwise" for each in self.treatments)
        holes = len(self.mechanisms) * len(self.proportions)
        made = 1 + holes * (filled + ("listwise" in self.treatments))
        conditions = 2 + filled if self.observed else made
        cells = conditions * len(self.mitigations) * len(self.models) * (groups - 1)
        if cells > MAX_CELLS or cells * self.repetitions > MAX_RUNS:
            raise TooLarge(
                f"The study has {cells:,} cells and {cells * self.repetitions:,} runs, and the "
                f"limits are {MAX_CELLS:,} and {MAX_RUNS:,}. Ask for fewer groups, proportions, "
                "treatments, mitigations or repetitions."
            )


def require_narrow(widths: Mapping[str, int]) -> None:
    """`widths` has 1 for each number, and for each category the count of its values."""
    if (total := sum(widths.values())) > MAX_ENCODED_COLUMNS:
        widest = max(widths, key=widths.__getitem__)
        raise TooLarge(
            f"The features make {total:,} encoded columns, over the limit of "
            f"{MAX_ENCODED_COLUMNS:,}. Leave out {widest!r}, which makes {widths[widest]:,}."
        )

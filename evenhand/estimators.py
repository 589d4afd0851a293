"""Plans as scikit-learn estimators. Under cross-validation each learns from its training rows."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

import evenhand
from evenhand.client.files import Reading
from evenhand.client.frames import as_parquet, to_polars
from evenhand.errors import Conflict, InvalidInput, listing
from evenhand.plans.postprocess import SCORE
from evenhand.reports.content import report_content
from evenhand.tables.profile import find_column

Attributes = Sequence[str | Mapping[str, Any]]


class _PlanTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters are the fields of the kind's spec, but for those in `_OWN`."""

    _KIND: ClassVar[str]
    _OWN = ("keep_sensitive", "on_unknown", "missing")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn `plan_`, with the kind's result as `result_`. Only `outcome` reads `y`."""
        frame = to_polars(_as_frame(X))
        spec = {
            name: value
            for name, value in self.get_params().items()
            if value is not None and name not in self._OWN
        }
        sensitive = _columns(spec.get("sensitive"), frame)
        ids = _columns(spec.get("id_column"), frame)
        others = {*sensitive, *ids, *_columns(spec.get("given"), frame)}
        spec.setdefault("features", [name for name in frame.columns if name not in others])
        reading: Reading = {} if self.missing is None else {"missing": self.missing}
        rows = frame
        if "outcome" in spec:
            if y is None or not isinstance(spec["outcome"], Mapping) or "column" in spec["outcome"]:
                raise InvalidInput(
                    "`outcome` says which values of y are favorable, as in {'favorable': 1}. Give "
                    "it no column, and pass y to `fit`."
                )
            check_consistent_length(frame, y)
            rows = frame.with_columns(
                pl.Series(name := _name_for_y(frame), column_or_1d(y).tolist())
            )
            spec["outcome"] = {**spec["outcome"], "column": name}
        job = evenhand.run(spec | {"kind": self._KIND}, rows, **reading)
        self.plan_, self.result_ = job.plan, job.result
        self.feature_names_in_ = np.array(frame.columns, dtype=object)
        self.n_features_in_ = frame.width
        self._dropped = ids if self.keep_sensitive else [*sensitive, *ids]
        return self

    def transform(self, X: Any) -> Any:
        """The rows in the form in which they came, less any id and, by default, the group."""
        check_is_fitted(self, "plan_")
        frame = _as_frame(X, list(self.feature_names_in_))
        # The same rows get the same draws, and rows that come singly do not all get one.
        digest = hashlib.sha256(as_parquet(to_polars(frame, self.plan_.inputs))).digest()
        seed = (int.from_bytes(digest[:7]) + self.seed) % 2**63
        rows = self.plan_.transform(frame, on_unknown=self.on_unknown, seed=seed)
        rows = rows[[name for name in rows.columns if str(name) not in self._dropped]]
        return rows if frame is X else rows.to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self, "plan_")
        return np.array([n for n in self.feature_names_in_ if n not in self._dropped], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class Repairer(_PlanTransformer):
    """Moves features by optimal transport until they no longer reveal the sensitive group.

    The parameters are those of `evenhand.repair`, and `features` are by default all the columns
    that have no other role. The sensitive columns are dropped unless `keep_sensitive`, since the
    next step could read the group from them. `outcome` is a label of y, with no column:
    `{"favorable": 1}`.
    """

    _KIND = "repair"

    def __init__(
        self,
        sensitive: Attributes,
        features: Sequence[str] | None = None,
        *,
        categorical: Sequence[str] | None = None,
        given: Attributes | None = None,
        outcome: Mapping[str, Any] | None = None,
        method: str | None = None,
        supports: int | str = "auto",
        joint: bool = True,
        strength: float = 1.0,
        smoothing: float | str = "auto",
        id_column: str | None = None,
        seed: int = 0,
        missing: Sequence[str] | None = None,
        on_unknown: str = "fail",
        keep_sensitive: bool = False,
    ) -> None:
        self.sensitive = sensitive
        self.features = features
        self.categorical = categorical
        self.given = given
        self.outcome = outcome
        self.method = method
        self.supports = supports
        self.joint = joint
        self.strength = strength
        self.smoothing = smoothing
        self.id_column = id_column
        self.seed = seed
        self.missing = missing
        self.on_unknown = on_unknown
        self.keep_sensitive = keep_sensitive


class Imputer(_PlanTransformer):
    """Fills holes with the mode, the mean, a regression or the nearest rows.

    The parameters are those of `evenhand.impute`, and `features` are by default all the columns
    that are not sensitive. Those stay unless `keep_sensitive` is false, for a `Repairer` to follow.
    """

    _KIND = "impute"

    def __init__(
        self,
        features: Sequence[str] | None = None,
        *,
        method: str = "auto",
        k: int = 5,
        columns: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
        sensitive: Attributes | None = None,
        whole_numbers: bool = False,
        fairness: float = 0,
        id_column: str | None = None,
        seed: int = 0,
        missing: Sequence[str] | None = None,
        on_unknown: str = "fail",
        keep_sensitive: bool = True,
    ) -> None:
        self.features = features
        self.method = method
        self.k = k
        self.columns = columns
        self.categorical = categorical
        self.sensitive = sensitive
        self.whole_numbers = whole_numbers
        self.fairness = fairness
        self.id_column = id_column
        self.seed = seed
        self.missing = missing
        self.on_unknown = on_unknown
        self.keep_sensitive = keep_sensitive

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.method == "multiple":
            raise InvalidInput(
                "`multiple` makes copies for an audit, and no plan: use `evenhand.impute`."
            )
        return super().fit(X, y)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        return np.array([*super().get_feature_names_out(), *self.result_.flags], dtype=object)


class FairClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The model that `evenhand.alternatives` chooses. Only `fit` reads the sensitive columns.

    The parameters are that function's, and `features` are by default all the columns that have no
    other role. `favorable` is the class that is good for the person, by default the greater one
    of 0 and 1, or of False and True.
    """

    def __init__(
        self,
        sensitive: Attributes,
        features: Sequence[str] | None = None,
        *,
        rule: str,
        max_gap: float | None = None,
        max_loss: float | None = None,
        selection_rate: float | None = None,
        models: Sequence[str] | None = None,
        monotone: Mapping[str, str] | None = None,
        categorical: Sequence[str] | None = None,
        favorable: Any = None,
        held_out: float = 0.25,
        new_values: str = "rare",
        id_column: str | None = None,
        seed: int = 0,
        missing: Sequence[str] | None = None,
    ) -> None:
        self.sensitive = sensitive
        self.features = features
        self.rule = rule
        self.max_gap = max_gap
        self.max_loss = max_loss
        self.selection_rate = selection_rate
        self.models = models
        self.monotone = monotone
        self.categorical = categorical
        self.favorable = favorable
        self.held_out = held_out
        self.new_values = new_values
        self.id_column = id_column
        self.seed = seed
        self.missing = missing

    def fit(self, X: Any, y: Any) -> Self:
        """Learn `plan_`, with the kind's result as `result_`. It fails if no model is found."""
        frame, labels = to_polars(_as_frame(X)), column_or_1d(y)
        check_consistent_length(frame, labels)
        self.classes_ = unique_labels(labels)
        classes, favorable = self.classes_.tolist(), self.favorable
        favorable = 1 if favorable is None and classes == [0, 1] else favorable
        if len(classes) != 2 or favorable not in classes:
            raise InvalidInput(
                f"y has the classes {listing(classes)}. It needs two, with `favorable` naming the "
                "one that is good for the person."
            )
        self._favorable = classes.index(favorable)
        spec = {name: value for name, value in self.get_params().items() if value is not None}
        spec.pop("favorable", None)
        reading: Reading = {"missing": spec.pop("missing")} if "missing" in spec else {}
        others = {*_columns(self.sensitive, frame), *_columns(self.id_column, frame)}
        spec.setdefault("features", [name for name in frame.columns if name not in others])
        outcome = _name_for_y(frame)
        spec |= {"kind": "alternatives", "outcome": {"column": outcome, "favorable": True}}
        rows = frame.with_columns(pl.Series(outcome, labels == favorable))
        job = evenhand.run(spec, rows, progress=False, **reading)
        if job.result.chosen is None:
            raise Conflict(f"{report_content(job.record()).headline}. Loosen the limit.")
        self.plan_, self.result_ = job.plan, job.result
        self.feature_names_in_ = np.array(frame.columns, dtype=object)
        self.n_features_in_ = frame.width
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class. A frame needs only the features."""
        is_favorable = self.predict_proba(X)[:, self._favorable] > 0.5
        return np.asarray(
            self.classes_[np.where(is_favorable, self._favorable, 1 - self._favorable)]
        )

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """(n, 2) from the plan's `adjusted_score`, which ranks rows and is not calibrated."""
        check_is_fitted(self, "plan_")
        frame = to_polars(_as_frame(X, list(self.feature_names_in_)), self.plan_.inputs)
        scores = self.plan_.transform(frame)[SCORE]
        if scores.has_nulls():
            raise InvalidInput(
                f"Row {scores.is_null().arg_true()[0] + 1:,} has a blank in a feature that had "
                "none in training. Put an `Imputer` before this step."
            )
        both = np.column_stack([1 - scores.to_numpy(), scores.to_numpy()])
        return both if self._favorable else both[:, ::-1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.classifier_tags.multi_class = False
        return tags


def _name_for_y(frame: pl.DataFrame) -> str:
    """Longer than any name in X."""
    return "y" + "'" * max(map(len, frame.columns))


def _as_frame(X: Any, names: list[str] | None = None) -> Any:
    """An array's columns are x0, x1, ... as in scikit-learn, or else the names met in `fit`."""
    if hasattr(X, "columns"):
        return X
    array = np.asarray(X)
    if array.ndim != 2 or (names and array.shape[1] != len(names)):
        wanted = f"{len(names):,} columns" if names else "rows and columns"
        raise InvalidInput(f"X has the shape {array.shape}. Give a frame, or an array of {wanted}.")
    names = names or [f"x{place}" for place in range(array.shape[1])]
    cells = array.T.tolist() if array.dtype == object else array.T
    return pl.DataFrame(dict(zip(names, cells, strict=True)), strict=False)


def _columns(named: Any, frame: pl.DataFrame) -> list[str]:
    """In the frame's spelling, the columns of a name or of a list of attributes."""
    attributes = [named] if isinstance(named, str | Mapping) else () if named is None else named
    names = (each["column"] if isinstance(each, Mapping) else each for each in attributes)
    return [find_column(name, frame.columns) for name in names]

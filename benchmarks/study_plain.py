"""A repetition as one would write it with scikit-learn alone, on the study's own split and holes.

It is not made slow on purpose: the baseline serves every mechanism, thresholds need no refit, the
encoding is made once for each training set, and one final model scores both test sets.
"""

from functools import partial
from itertools import product

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from evenhand.analyses.missingness_study.repetition import Repetition
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec


def grids(spec: MissingnessStudySpec) -> dict[str, list]:
    """For each model, a maker of the exact estimator at each grid point."""
    boosting = partial(GradientBoostingClassifier, n_estimators=spec.boosting.stumps, max_depth=1)
    kernels = [{"linear": "linear", "radial": "rbf"}[kernel] for kernel in spec.svm.kernels]
    return {
        "logistic": [partial(LogisticRegression, C=1 / spec.logistic.ridge, max_iter=1000)],
        "forest": [partial(RandomForestClassifier, spec.forest.trees, random_state=0)],
        "boosting": [
            partial(boosting, learning_rate=shrinkage, random_state=0)
            for shrinkage in spec.boosting.shrinkages
        ],
        "svm": [
            partial(SVC, kernel=kernel, C=cost, gamma="auto", class_weight={False: weight, True: 1})
            for kernel, cost, weight in product(kernels, spec.svm.costs, spec.svm.class_weights)
        ],
    }


def encoder(categorical: np.ndarray):
    return make_column_transformer(
        (StandardScaler(), ~categorical),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), categorical),
    )


def score(model, rows: np.ndarray) -> np.ndarray:
    """Above a half is favorable."""
    return model.predict(rows) if isinstance(model, SVC) else model.predict_proba(rows)[:, 1]


def impute(treatment: str, train: np.ndarray, rows: np.ndarray, categorical: np.ndarray):
    """`rows` with their holes filled by an imputer that is fitted to `train`."""
    if treatment == "knn":
        scaler = MinMaxScaler().fit(train)
        filled = KNNImputer().fit(scaler.transform(train)).transform(scaler.transform(rows))
        filled = scaler.inverse_transform(filled)
        return np.where(np.isnan(rows), np.where(categorical, filled.round(), filled), rows)
    filled = SimpleImputer(strategy="most_frequent").fit(train).transform(rows)
    if treatment == "regression":
        whole = ~np.isnan(train).any(axis=0)
        for column in np.flatnonzero(~whole):
            model = LogisticRegression(max_iter=1000) if categorical[column] else LinearRegression()
            known, holes = train[~np.isnan(train[:, column])], np.isnan(rows[:, column])
            pipeline = make_pipeline(encoder(categorical[whole]), model)
            pipeline.fit(known[:, whole], known[:, column])
            filled[holes, column] = pipeline.predict(rows[holes][:, whole])
    return filled


def accuracies(repetition: Repetition) -> list[float]:
    """Run the whole repetition. One figure for each training set, model and test set."""
    spec, sample = repetition.task.spec, repetition.sample
    train, test, values = repetition.train, repetition.test, sample.values
    everyone = np.ones(len(train), bool)
    found = _every_model(repetition, values, everyone, [values[test]])
    for mechanism, proportion in product(spec.mechanisms, spec.proportions):
        holed = np.where(repetition.holes(mechanism, proportion).mask, np.nan, values)
        for treatment in spec.treatments:
            if treatment == "listwise":
                complete = ~np.isnan(holed[train]).any(axis=1)
                found += _every_model(repetition, values, complete, [values[test]])
            else:
                filled = impute(treatment, holed[train], holed, np.array(sample.levels) > 0)
                found += _every_model(repetition, filled, everyone, [values[test], filled[test]])
    return found


def _every_model(repetition: Repetition, values, kept, tests) -> list[float]:
    spec, sample = repetition.task.spec, repetition.sample
    train, folds = repetition.train[kept], repetition.folds[kept]
    encoding = encoder(sample.categorical)
    rows, outcome = encoding.fit_transform(sample.features(values[train])), sample.outcome[train]
    thresholds, found = np.array(spec.thresholds), []
    for grid in grids(spec).values():
        merit = np.zeros((len(grid), len(thresholds)))
        for (point, make), fold in product(enumerate(grid), range(spec.folds)):
            inside = folds == fold
            held_out = score(make().fit(rows[~inside], outcome[~inside]), rows[inside])
            merit[point] += ((held_out > thresholds[:, None]) == outcome[inside]).mean(axis=1)
        point, cut = np.unravel_index(merit.argmax(), merit.shape)
        model = grid[point]().fit(rows, outcome)
        for test in tests:
            decisions = score(model, encoding.transform(sample.features(test))) > thresholds[cut]
            found.append((decisions == sample.outcome[repetition.test]).mean())
    return found

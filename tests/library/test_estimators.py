import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline

import evenhand
from evenhand.analyses import KINDS
from evenhand.client.frames import to_pandas
from evenhand.estimators import Imputer, Repairer
from evenhand.samples import hiring

FEATURES = ["experience", "hours"]


@pytest.fixture(scope="module")
def people():
    return to_pandas(hiring(900)).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def holed(people):
    frame = people[["sex", *FEATURES]].astype(dict.fromkeys(FEATURES, float))
    frame.iloc[::5, 1] = np.nan
    return frame


def pipeline():
    return make_pipeline(Imputer(method="mean"), Repairer(["sex"]), LogisticRegression())


def parity_gap(model, X, y):
    selected = model.predict(X) == "yes"
    return abs(selected[X["sex"] == "male"].mean() - selected[X["sex"] == "female"].mean())


def test_each_fold_learns_from_its_training_rows_alone(holed, people):
    folds = cross_validate(
        pipeline(), holed, people["hired"], cv=KFold(3), return_estimator=True, return_indices=True
    )
    for model, rows in zip(folds["estimator"], folds["indices"]["train"], strict=True):
        training = holed.iloc[rows]
        filled = model[0].transform(holed)
        assert filled["experience"].iloc[0] == pytest.approx(training["experience"].mean())
        alone = evenhand.repair(model[0].transform(training), sensitive=["sex"], features=FEATURES)
        assert model[1].plan_.transform(filled, seed=1).equals(alone.plan.transform(filled, seed=1))


def test_a_grid_search_finds_that_the_full_repair_is_the_fairest(holed, people):
    search = GridSearchCV(
        pipeline(),
        {"repairer__strength": [0, 1]},
        scoring=lambda *arguments: -parity_gap(*arguments),
        cv=2,
        error_score="raise",
    ).fit(holed, people["hired"])
    assert search.best_params_ == {"repairer__strength": 1}
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    assert (copy.predict(holed) == search.predict(holed)).all()


def test_polars_frames_and_arrays_work_too(people):
    frame = pl.DataFrame(
        {"sex": (people["sex"] == "male").to_numpy() * 1.0, "hours": people["hours"].to_numpy()}
    )
    y = people["hired"].to_numpy(str)
    for X, sensitive in ((frame, "sex"), (frame.to_numpy(), "x0")):
        model = make_pipeline(Repairer([sensitive]), LogisticRegression())
        assert cross_val_score(model, X, y, cv=2, error_score="raise").min() > 0.5
        assert type(model[0].fit_transform(X)) is type(X)


def test_the_next_step_sees_neither_the_group_nor_the_id(people):
    X = people[["id", "sex", "degree", *FEATURES]]
    repairer = Repairer([{"column": "SEX"}], given=["degree"], id_column="id")
    rows = repairer.fit_transform(X)
    assert [*rows.columns] == [*repairer.get_feature_names_out()] == ["degree", *FEATURES]
    assert rows.index.equals(X.index) and rows["degree"].equals(X["degree"])
    assert "sex" in clone(repairer).set_params(keep_sensitive=True).fit_transform(X)


def test_a_marker_of_missing_values_is_filled_in_later_batches_too(holed):
    marked = holed.fillna(-999)
    rows = Imputer(method="mean", missing=["-999"]).fit(marked[:600]).transform(marked[600:])
    assert rows.equals(Imputer(method="mean").fit(holed[:600]).transform(holed[600:]))


def test_the_same_rows_get_the_same_draws(people):
    X = people[["sex", *FEATURES]]
    with pytest.raises(NotFittedError):
        Repairer(["sex"]).transform(X)
    repairer = Repairer(["sex"]).fit(X)
    assert repairer.transform(X).equals(repairer.transform(X))


@pytest.mark.parametrize("estimator", [Repairer(["sex"]), Imputer()])
def test_the_parameters_are_the_specs_fields_with_their_defaults(estimator):
    fields = KINDS[estimator._KIND].spec.model_fields
    parameters = estimator.get_params()
    idle = {"kind", "dataset", "where", "confidence", "name", "title", "id_column"}
    idle |= {"outcome", "imputations"}  # of `multiple`, which learns no plan
    assert fields.keys() - idle <= parameters.keys()
    for name in fields.keys() & parameters.keys() - {"sensitive"}:
        assert parameters[name] in (None, fields[name].default), name

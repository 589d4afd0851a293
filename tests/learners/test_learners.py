import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from evenhand.methods.learners.boosting import grid_boosting
from evenhand.methods.learners.forest import forest_importance, grid_forest
from evenhand.methods.learners.logistic import grid_logistic
from evenhand.methods.learners.radial import fit_nystroem
from evenhand.methods.learners.svm import grid_svm
from evenhand.methods.learners.trees import MAX_BINS
from tests.learners.made_up import CATEGORICAL, in_folds, made_up, written_out


def svm(data, **options):
    defaults = {"kernels": ["linear", "radial"], "costs": [1.0], "class_weights": [2.0]}
    defaults |= {"gammas": None, "exact_rows": 1000, "landmarks": 64}
    return grid_svm(data, rng=np.random.default_rng(0), **defaults | options)


LEARNERS = {
    "logistic": lambda data: grid_logistic(data, ridge=1e-3),
    "forest": lambda data: grid_forest(data, trees=30, rng=np.random.default_rng(0)),
    "boosting": lambda data: grid_boosting(data, stumps=30, shrinkages=[0.1, 1.0]),
    "svm": lambda data: svm(data, costs=[0.1, 100.0]),
    "nystroem": lambda data: svm(data, kernels=["radial"], costs=[0.1, 100.0], exact_rows=0),
}


@pytest.fixture(scope="module")
def data():
    values, outcome = made_up(500)
    repeated = np.r_[0:400, 0:100]
    found = in_folds(values[repeated], outcome[repeated], values[400:])
    assert len(found.design) <= 400
    return found


def refitted(data, model, score):
    """The held-out and query scores of a model that is fitted from scratch for every fold."""
    rows, queries = written_out(data)
    outcome, held_out = data.outcome[data.origin], np.empty(len(rows))
    for fold in range(3):
        inside = data.folds == fold
        held_out[inside] = score(model.fit(rows[~inside], outcome[~inside]), rows[inside])
    return held_out, score(model.fit(rows, outcome), queries)


def probability(model, rows):
    return model.predict_proba(rows)[:, 1]


def test_logistic_scores_equal_scikit_learns(data):
    exact = LogisticRegression(C=1e3, solver="newton-cholesky", tol=1e-10)
    held_out, queries = refitted(data, exact, probability)
    scores = grid_logistic(data, ridge=1e-3)
    np.testing.assert_allclose(scores.held_out[0], held_out, atol=1e-5)
    np.testing.assert_allclose(scores.queries[0], queries, atol=1e-5)


def test_boosting_equals_scikit_learns(data):
    scores = grid_boosting(data, stumps=40, shrinkages=[0.01, 0.2])
    for point, shrinkage in enumerate([0.01, 0.2]):
        exact = GradientBoostingClassifier(n_estimators=40, max_depth=1, learning_rate=shrinkage)
        held_out, queries = refitted(data, exact, probability)
        np.testing.assert_allclose(scores.queries[point], queries, atol=1e-9)
        # A value that a fold lacks can fall on the other side of that fold's cut.
        assert np.isclose(scores.held_out[point], held_out, atol=1e-9).mean() > 0.97


def test_exact_svms_equal_scikit_learns(data):
    scores = svm(data, costs=[0.5], class_weights=[1.0, 3.0])
    assert not scores.approximations
    assert len(scores.settings) == 4
    for point, setting in enumerate(scores.settings):
        exact = SVC(
            kernel={"linear": "linear", "radial": "rbf"}[setting["kernel"]],
            C=0.5,
            gamma="auto",
            class_weight={False: setting["class_weight"], True: 1},
            tol=1e-5,
        )
        held_out, queries = refitted(data, exact, SVC.decision_function)
        np.testing.assert_allclose(scores.held_out[point], held_out, atol=0.02)
        np.testing.assert_allclose(scores.queries[point], queries, atol=0.02)


def test_the_approximate_svm_is_named_and_decides_as_the_exact_one(data):
    exact = svm(data, kernels=["radial"])
    fast = svm(data, kernels=["radial"], exact_rows=100, landmarks=128)
    assert ["128 Nystroem landmarks" in text for text in fast.approximations] == [True]
    assert ((fast.queries > 0) == (exact.queries > 0)).mean() > 0.95
    assert np.abs(fast.held_out - exact.held_out).mean() < 0.05


def test_enough_landmarks_give_the_kernel(data):
    rows, rng = data.design, np.random.default_rng(0)
    found = fit_nystroem(rows, data.weights(), gamma=0.1, landmarks=400, rng=rng)
    features = found.apply(rows).numbers[:, 1:]
    np.testing.assert_allclose(
        features @ features.T, rbf_kernel(rows.dense(), gamma=0.1), atol=1e-3
    )


@pytest.mark.slow
def test_a_forest_is_as_close_to_scikit_learns_as_chance_allows(data):
    rows, queries = written_out(data)
    trees = 400
    exact = RandomForestClassifier(trees, oob_score=True, random_state=0)
    exact.fit(rows, data.outcome[data.origin])
    scores = grid_forest(data, trees=5000, rng=np.random.default_rng(0))
    # A tree's vote has a standard deviation of at most a half, and a row is out of 37% of bags.
    assert np.std(scores.queries[0] - probability(exact, queries)) < 0.55 / np.sqrt(trees)
    out_of_bag = exact.oob_decision_function_[:, 1]
    assert np.std(scores.held_out[0] - out_of_bag) < 0.55 / np.sqrt(0.37 * trees)

    importance = forest_importance(data, CATEGORICAL, trees=1000, rng=np.random.default_rng(0))
    column_of_feature = np.repeat([0, 2, 4, 1, 3], [1, 1, 1, 4, 6])
    expected = np.bincount(column_of_feature, exact.feature_importances_)
    np.testing.assert_allclose(importance, expected, atol=0.01)


def test_many_distinct_numbers_share_bins_evenly_and_say_so():
    numbers = np.r_[np.zeros(9000), np.arange(1.0, 1001)][:, None]
    bins = in_folds(numbers, np.arange(10_000) % 2 == 0, numbers[:1], np.array([False])).bins
    assert ["255 quantiles" in text for text in bins.approximations] == [True]
    assert 200 < bins.features[0, 2] <= MAX_BINS


@pytest.mark.parametrize("name", LEARNERS)
def test_other_queries_change_no_score(name):
    values, outcome = made_up(300)
    wild = values[250:] * [100, 1, -50, 1, 1] + [0, 4, 0, 9, 0]
    first = LEARNERS[name](in_folds(values[:200], outcome[:200], values[200:]))
    second = LEARNERS[name](in_folds(values[:200], outcome[:200], np.r_[values[200:250], wild]))
    assert (first.held_out == second.held_out).all()
    np.testing.assert_allclose(first.queries[:, :50], second.queries[:, :50], atol=1e-3)
    assert np.isfinite(second.queries).all()


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("seed", range(12))
def test_awkward_training_sets_give_finite_scores(name, seed):
    rng = np.random.default_rng(seed)
    values, outcome = made_up(rng.choice([6, 15, 80]), seed)
    values[:, rng.random(5) < seed / 11] = 1
    if seed % 3 == 0:
        outcome = values[:, 0] > 45
    outcome[:4] = [True, True, False, False]
    scores = LEARNERS[name](in_folds(values, outcome, made_up(10)[0]))
    assert np.isfinite(scores.held_out).all()
    assert np.isfinite(scores.queries).all()

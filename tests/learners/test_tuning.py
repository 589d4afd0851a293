from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, confusion_matrix, matthews_corrcoef

from evenhand.methods.learners.boosting import grid_boosting
from evenhand.methods.learners.cross_validation import CrossValidation
from evenhand.methods.learners.forest import grid_forest
from evenhand.methods.learners.logistic import grid_logistic
from evenhand.methods.learners.tuning import GridScores, Objective, averaged, tune

THRESHOLDS = [0.1, 0.3, 0.5, 0.7, 0.9]
ORACLES = {
    "accuracy": accuracy_score,
    "mcc": matthews_corrcoef,
    "cost": lambda truth, said: -(confusion_matrix(truth, said) * [[0, 5], [1, 0]]).sum(),
}


@pytest.mark.parametrize(("name", "threshold"), [("accuracy", 0.5), ("mcc", 0.3), ("cost", 0.7)])
def test_the_best_mean_over_folds_wins(name, threshold):
    rng = np.random.default_rng(0)
    chance, folds = rng.beta(1, 4, 3000), np.arange(3000) % 3
    outcome = rng.random(3000) < chance
    held_out = np.array([rng.permutation(chance), chance])
    scores = GridScores(
        [{"point": 0}, {"point": 1}], held_out, np.array([[1, 1, 1], [0.2, 0.5, 0.6]])
    )
    merits = {
        (point, cut): sum(
            ORACLES[name](outcome[folds == fold], held_out[point, folds == fold] > cut)
            for fold in range(3)
        )
        for point in range(2)
        for cut in THRESHOLDS
    }
    point, cut = max(merits, key=merits.get)
    tuned = tune(scores, outcome, folds, thresholds=THRESHOLDS, objective=Objective(name, 5, 1))
    assert tuned.setting == {"point": point, "threshold": cut}
    assert cut == threshold
    assert (tuned.decisions == (scores.queries[point] > cut)).all()


def test_the_first_wins_a_tie_and_copies_are_averaged():
    copies = [
        GridScores([{}], np.array([[0.0, 0.0, 1.0, 1.0]]), np.array([[0.0, 0.4]]), frozenset("a")),
        GridScores([{}], np.array([[0.4, 0.4, 1.0, 1.0]]), np.array([[0.5, 0.4]]), frozenset("b")),
    ]
    scores = averaged(copies)
    outcome, folds = np.array([False, False, True, True]), np.array([0, 1, 0, 1])
    objective = Objective("accuracy", 1, 1)
    tuned = tune(scores, outcome, folds, thresholds=THRESHOLDS, objective=objective)
    assert tuned.setting == {"threshold": 0.3}
    assert tuned.decisions.tolist() == [False, True]
    assert scores.approximations == {"a", "b"}


def test_every_learner_heeds_the_rows_weights():
    rng = np.random.default_rng(0)
    values, outcome = rng.integers(3, size=(900, 1)).astype(float), rng.random(900) < 0.5
    folds = np.arange(900) % 3
    data = CrossValidation.of(values, np.array([True]), outcome, folds=folds, queries=values[:9])
    data = replace(data, row_weights=np.where(outcome, 1.5, 0.5))
    for scores in (
        grid_logistic(data, ridge=1e-3),
        grid_forest(data, trees=50, rng=rng),
        grid_boosting(data, stumps=20, shrinkages=[0.1]),
    ):
        assert scores.queries == pytest.approx(0.75, abs=0.05)

"""The search on arrays, against independent solutions."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

from evenhand.methods.alternatives.blind_rule import BlindRule
from evenhand.methods.alternatives.boosting import fit_vector_trees
from evenhand.methods.alternatives.rules import Rates, cutoff
from evenhand.methods.alternatives.search import constrained, plain
from evenhand.methods.alternatives.training import FOLDS, Training
from evenhand.methods.alternatives.tree import LEAVES, SmallTree
from evenhand.methods.learners.models import LEAF


def training_of(values, outcome, groups, categorical=None, rule="demographic_parity"):
    width = values.shape[1]
    categorical = np.zeros(width, bool) if categorical is None else np.array(categorical)
    rates, folds = Rates.of(rule, groups, outcome), np.arange(len(groups)) % FOLDS
    return Training(values, categorical, np.zeros(width, int), outcome, groups, rates, folds)


def numbers(rows, seed=0):
    random = np.random.default_rng(seed)
    groups = random.integers(2, size=rows)
    values = np.round(random.normal(np.outer(groups, [1, 2, 0])), 1)
    logits = values[:, 0] + np.sin(2 * values[:, 2]) * (values[:, 1] > 0) - 0.5
    return values, random.random(rows) < expit(logits), groups


@pytest.mark.parametrize("rule", ["demographic_parity", "equal_opportunity", "equalized_odds"])
def test_a_blind_rule_is_nearly_as_accurate_as_the_linear_program(rule):
    """In 300 cells whose chances are known, with three groups."""
    random = np.random.default_rng(1)
    place, level = np.array(list(product(range(6), range(50)))).T
    chance = expit((level - 25) / 10 + 0.6 * place - 1.5)
    shares = (
        np.array([[8, 1, 1], [6, 3, 1], [1, 8, 1], [1, 6, 3], [1, 1, 8], [2, 1, 7]])[place] / 10
    )
    cells = random.integers(300, size=40_000)
    groups = (random.random(len(cells))[:, None] > shares[cells].cumsum(1)).sum(1).clip(max=2)
    outcome, values = random.random(len(cells)) < chance[cells], np.c_[place, level] * 1.0
    logits = np.log(chance / (1 - chance))
    blind = BlindRule(
        values[cells],
        np.array([True, False]),
        outcome,
        groups,
        queries=values,
        rule=rule,
        rng=random,
    )
    decided = blind.decide(logits[cells], logits, 0.05)

    among = {"demographic_parity": [chance**0], "equal_opportunity": [chance]}
    differences = []
    for weight in among.get(rule, [chance, 1 - chance]):
        rates = (shares * weight[:, None] / (weight @ shares)).T
        differences += [rates[a] - rates[b] for a, b in product(range(3), repeat=2)]
    gap = (np.array(differences) @ decided).max()
    benefit = (2 * chance - 1) / 300
    best = linprog(-benefit, differences, np.full(len(differences), gap), bounds=(0, 1))
    assert gap < 0.065 < (np.array(differences) @ (chance > 0.5)).max() / 2
    assert benefit @ decided > -best.fun - 0.004


def test_boosting_predicts_as_well_as_scikit_learns():
    (values, outcome, groups), (new, truth, _) = numbers(6_000), numbers(6_000, seed=1)
    training = training_of(values, outcome, groups)
    ours = plain(training, "boosting").model().predict(training.encoding.apply(new))
    peer = HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(values, outcome)
    assert log_loss(truth, ours) < log_loss(truth, peer.predict_proba(new)) + 0.002


def test_the_stored_trees_give_the_sum_of_the_outputs():
    values, outcome, groups = numbers(2_000)
    values[:, 1] = np.digitize(values[:, 1], [-1, 0, 1, 2])
    rows = training_of(values, outcome, groups, [False, True, False])
    trees, outputs = fit_vector_trees(
        rows.bins, outcome, rows.contrasts(), rows.fold_weights(0), rows.signs
    )
    direction = np.array([1, -0.7])
    scores = trees.collapsed(direction).decision_function(rows.design)
    np.testing.assert_allclose(scores, outputs @ direction, atol=1e-9)
    assert abs(np.corrcoef(outputs[:, 1], groups)[0, 1]) > 0.7


def test_the_ordinary_tree_is_scikit_learns():
    values, outcome, groups = numbers(3_000)
    training = training_of(values, outcome, groups)
    peer = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=LEAVES, min_samples_leaf=20)
    ours = plain(training, "tree").model().predict(training.design) > 0.5
    assert (ours == peer.fit(values, outcome).predict(values)).all()


@pytest.mark.parametrize(("group_gain", "first_split"), [(-1, 2), (0, 1), (1, 1)])
def test_a_split_that_tells_the_group_counts_against_itself(group_gain, first_split):
    random = np.random.default_rng(0)
    groups, other = random.integers(2, size=(2, 2_000))
    outcome = random.random(2_000) < 0.15 + 0.45 * groups + 0.25 * other
    training = training_of(np.c_[groups, other] * 1.0, outcome, groups)
    columns = SmallTree(training, group_gain).plain().model().columns
    assert columns[0] == first_split != LEAF


def test_more_groups_than_directions_still_narrow():
    random = np.random.default_rng(0)
    groups = random.integers(30, size=15_000)
    values = random.normal(np.outer(groups / 15, [1, 3]))
    training = training_of(values, random.random(15_000) < expit(2 * values[:, 0] - 2), groups)
    first, *rest = (each.figures for each in constrained(training, "logistic"))
    assert first.gap > 0.6
    assert any(each.gap < 0.15 and each.accuracy > 0.68 for each in rest)


def test_a_cutoff_keeps_ties_together():
    scores = np.array([1, 2, 2, 2, 2, 2, 3, 3, 4, 5.0])
    assert [cutoff(scores, share) for share in (0.1, 0.5, 0.8)] == [4.5, 2.5, 1.5]

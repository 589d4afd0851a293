"""Whole audits of random tables against Fairlearn and AIF360."""

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from aif360.metrics import ClassificationMetric
from fairlearn import metrics as fairlearn
from sklearn.metrics import accuracy_score, matthews_corrcoef, precision_score

from tests.audit.running import audit, by_name, label

tables = pytest.mark.parametrize("seed", range(2))
weights = pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])


def same(number):
    return pytest.approx(number, rel=1e-12, abs=1e-12)


def random_audit(seed, weighted):
    rng = np.random.default_rng(seed)
    rows = rng.integers(300, 900)
    race, sex = rng.integers(0, 3, rows), rng.integers(0, 2, rows)
    y = rng.binomial(1, rng.uniform(0.3, 0.7, 3)[race])
    d = rng.binomial(1, rng.uniform(0.2, 0.8, (3, 2, 2))[race, sex, y])
    w = rng.lognormal(size=rows) if weighted else np.ones(rows)
    columns = {"race": race, "sex": sex, "y": y, "d": d, "w": w}
    result = audit(
        columns,
        sensitive=["race", {"column": "sex", "reference": 1}],
        outcome=label("y"),
        prediction=label("d"),
        weight="w" if weighted else None,
    )
    return pd.DataFrame(columns), result


@tables
@weights
def test_metrics_and_gaps_agree_with_fairlearn(seed, weighted):
    frame, result = random_audit(seed, weighted)
    functions = {
        "selection_rate": fairlearn.selection_rate,
        "tpr": fairlearn.true_positive_rate,
        "fpr": fairlearn.false_positive_rate,
        "fnr": fairlearn.false_negative_rate,
        "tnr": fairlearn.true_negative_rate,
        "ppv": precision_score,
        "accuracy": accuracy_score,
        "mcc": matthews_corrcoef,
    }
    for attribute in result.attributes:
        expected = fairlearn.MetricFrame(
            metrics=functions,
            y_true=frame.y,
            y_pred=frame.d,
            sensitive_features=frame[attribute.columns],
            sample_params={name: {"sample_weight": frame.w} for name in functions},
        )
        for name in functions:
            found = [group.metrics[name].value for group in attribute.groups]
            assert found == same(expected.by_group[name].tolist())
            assert result.overall[name].value == same(expected.overall[name])
        spread = expected.difference()
        gaps = {
            "demographic_parity": spread.selection_rate,
            "equal_opportunity": spread.tpr,
            "predictive_equality": spread.fpr,
            "predictive_parity": spread.ppv,
            "accuracy_parity": spread.accuracy,
            "disparate_impact": expected.ratio().selection_rate,
        }
        assert {name: attribute.gaps[name].value for name in gaps} == same(gaps)

    options = {"sensitive_features": frame.race, "sample_weight": frame.w}
    gaps = result.attributes[0].gaps
    worst = fairlearn.equalized_odds_difference(frame.y, frame.d, **options)
    mean = fairlearn.equalized_odds_difference(frame.y, frame.d, **options, agg="mean")
    assert (gaps["equalized_odds"].value, gaps["separation"].value) == same((worst, 2 * mean))


@tables
@weights
def test_metrics_differences_and_ratios_agree_with_aif360(seed, weighted):
    frame, result = random_audit(seed, weighted)
    truth = BinaryLabelDataset(
        df=frame[["sex", "y", "w"]],
        label_names=["y"],
        protected_attribute_names=["sex"],
        instance_weights_name="w",
    )
    predicted = truth.copy(deepcopy=True)
    predicted.labels = frame[["d"]].to_numpy(float)
    peer = ClassificationMetric(truth, predicted, [{"sex": 0}], [{"sex": 1}])
    attribute = result.attributes[1]
    groups = by_name(attribute)
    for name, function in {
        "selection_rate": peer.selection_rate,
        "base_rate": peer.base_rate,
        "tpr": peer.true_positive_rate,
        "fpr": peer.false_positive_rate,
        "fnr": peer.false_negative_rate,
        "tnr": peer.true_negative_rate,
        "ppv": peer.positive_predictive_value,
        "npv": peer.negative_predictive_value,
        "accuracy": peer.accuracy,
    }.items():
        metric = groups["0"].metrics[name]
        assert metric.value == same(function(privileged=False))
        assert groups["1"].metrics[name].value == same(function(privileged=True))
        assert metric.difference.value == same(peer.difference(function))
        assert metric.ratio.value == same(peer.ratio(function))
    assert attribute.gaps["separation"].value == same(2 * peer.average_abs_odds_difference())
    npv_gap = abs(peer.false_omission_rate_difference())
    ppv_gap = abs(peer.false_discovery_rate_difference())
    assert attribute.gaps["npv_parity"].value == same(npv_gap)
    assert attribute.gaps["sufficiency"].value == same(npv_gap + ppv_gap)

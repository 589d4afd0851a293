"""Fair fills and mitigations as factors: what they may see, and what they achieve."""

import numpy as np
import polars as pl
import pytest

from evenhand.analyses.missingness_study import fitting, trial
from evenhand.analyses.missingness_study.models import LEARNERS
from evenhand.analyses.missingness_study.units import Unit, scenarios
from evenhand.samples import hiring
from tests.study.small import (
    APPLICANTS,
    EVERYTHING,
    biased,
    first_repetition,
    replacing,
    study,
    task_of,
)

pytestmark = pytest.mark.slow

MITIGATIONS = ["none", "reweigh", "massage", "repair", "thresholds", "alternatives"]
PARITY = "demographic_parity_difference"
FACTORS = EVERYTHING | {
    "mitigations": MITIGATIONS,
    "fairness": [0, 1],
    "mechanisms": ["mixed"],
    "treatments": ["listwise", "indicator", "knn"],
    "models": ["logistic", "forest"],
    "repetitions": 1,
}
HOLED = APPLICANTS.with_columns(
    experience=pl.when(pl.int_range(pl.len()) % 4 > 0).then("experience")
)


def decisions(task, monkeypatch):
    """For each training set, mitigation and model: the queries' rows, and their decisions."""
    seen = []

    def watch(repetition, training):
        decided = fitting.decide(repetition, training)
        seen.extend((training.query_rows, made) for _, made in decided)
        return decided

    monkeypatch.setattr(trial, "decide", watch)
    trial.run(task, Unit(repetition=0, scenarios=range(len(scenarios(task.spec)))))
    return seen


@pytest.mark.parametrize(
    ("frame", "options"),
    [(APPLICANTS, {}), (HOLED, {"mechanisms": ["observed"], "columns": None})],
    ids=["made", "observed"],
)
def test_no_mitigation_sees_a_test_row_or_a_test_outcome(outputs, monkeypatch, frame, options):
    """Every test outcome is turned over, and most test rows become other people."""
    task = task_of(outputs, frame, **FACTORS | options)
    test = first_repetition(task).test
    is_test = pl.Series(np.isin(np.arange(frame.height), test))
    turned = pl.col("hired").replace({"yes": "no", "no": "yes"})
    changed = replacing(test[40:], task.spec.inputs, frame).with_columns(
        hired=pl.when(is_test).then(turned).otherwise("hired")
    )
    before = decisions(task, monkeypatch)
    after = decisions(task_of(outputs, changed, **FACTORS | options), monkeypatch)
    assert len(before) == len(after) >= 4 * 6 * 2
    differ = 0
    for (rows, made), (rows_after, made_after) in zip(before, after, strict=True):
        kept, kept_after = np.isin(rows, test[:40]), np.isin(rows_after, test[:40])
        assert made[kept].tolist() == made_after[kept_after].tolist()
        differ += made[-60:].tolist() != made_after[-60:].tolist()
    assert differ > len(before) * 0.9


def test_a_cell_does_not_depend_on_the_other_factors_asked_for(outputs):
    wide, _ = study(outputs, **FACTORS | {"mechanisms": ["mar", "mixed"], "fairness": [0, 0.5, 1]})
    one = {"treatments": ["knn"], "fairness": [1], "models": ["forest"]}
    for mitigation in MITIGATIONS:
        narrow, _ = study(outputs, **FACTORS | one | {"mitigations": [mitigation]})
        assert len(narrow.cells) == 3
        assert all(cell in wide.cells for cell in narrow.cells)
    plain, _ = study(outputs, **FACTORS | {"mitigations": ["none"], "fairness": [0]})
    assert all(cell in wide.cells for cell in plain.cells)


def test_each_mitigation_narrows_the_gap_and_is_paired_with_itself(outputs):
    frame, options = biased()
    result, runs = study(
        outputs, frame, **options, treatments=["regression"], mitigations=MITIGATIONS
    )
    baseline = {c.mitigation: c.metrics[PARITY].mean for c in result.cells if c.is_baseline}
    imputed = [cell for cell in result.cells if cell.test_set == "imputed"]
    unmitigated = imputed[0].metrics[PARITY].mean
    assert unmitigated < -0.2
    for cell in imputed:
        gap = cell.metrics[PARITY]
        assert gap.shift.value == pytest.approx(gap.mean - baseline[cell.mitigation])
        if cell.mitigation != "none":
            # These two change the labels, and leave the features that stand in for the group.
            partial = cell.mitigation in ("reweigh", "massage")
            assert abs(gap.mean) < (0.6 * abs(unmitigated) if partial else 0.05)
        assert cell.metrics["accuracy"].mean > 0.7
    assert runs.height == 2 * len(result.cells)
    assert runs["mitigation"].unique(maintain_order=True).to_list() == MITIGATIONS


def test_a_rule_changes_what_the_thresholds_and_the_alternative_aim_at(outputs):
    frame, options = biased(12_000)
    options |= {"treatments": ["listwise"], "mitigations": ["thresholds", "alternatives"]}
    for rule, other in [
        ("demographic_parity", "equal_opportunity"),
        ("equal_opportunity", "demographic_parity"),
    ]:
        result, _ = study(outputs, frame, **options, rule=rule)
        for cell in result.cells:
            aimed, left = (abs(cell.metrics[f"{gap}_difference"].mean) for gap in (rule, other))
            assert aimed < 0.05 < 0.1 < left


def test_under_another_objective_the_rules_keep_its_selection_rate(outputs):
    frame, options = biased()
    mitigations = ["none", "thresholds", "alternatives"]
    result, _ = study(
        outputs, frame, **options, treatments=["mode"], mitigations=mitigations, objective="cost"
    )
    rates = [cell.selection_rate for cell in result.cells if cell.is_baseline]
    assert max(rates) < 0.35 and np.ptp(rates) < 0.03


def test_each_step_of_fairness_costs_error_and_a_constant_fill_pays_nothing(outputs):
    frame, options = biased()
    options |= {"treatments": ["mean", "regression"]}
    result, _ = study(outputs, frame, **options, fairness=[0, 0.5, 1])
    constant, moved = result.fairness_costs[:3], result.fairness_costs[3:]
    assert [each.added.value for each in constant] == [0, 0, 0]
    # Each group's fills move by f, which is f / sqrt(2) standard deviations.
    assert [each.added.value for each in moved] == pytest.approx([0, 0.125, 0.5], abs=0.06)
    assert moved[2].msie.value - moved[0].msie.value == pytest.approx(moved[2].added.value)
    gaps = [c.metrics[PARITY].mean for c in result.cells if c.test_set == "imputed"][3:]
    assert gaps[0] < gaps[1] < gaps[2] < 0
    alone, _ = study(outputs, frame, **options, fairness=[1])
    assert alone.fairness_costs[-1] == moved[2]


def test_a_mitigation_needs_one_more_set_of_fits_or_none(outputs, monkeypatch):
    fitted, learner = [], LEARNERS["logistic"]
    monkeypatch.setitem(LEARNERS, "logistic", lambda *given: fitted.append(1) or learner(*given))
    options = {"mechanisms": ["mar"], "treatments": ["mode"], "fairness": [0, 1], "repetitions": 1}
    for mitigation in MITIGATIONS[1:]:
        fitted.clear()
        study(outputs, **options, mitigations=["none", mitigation])
        assert len(fitted) == (2 if mitigation in ("thresholds", "alternatives") else 4)


def test_a_mitigation_that_cannot_be_fitted_leaves_the_others(outputs):
    frame = hiring(300).with_columns(
        sex=pl.when(pl.int_range(pl.len()) < 12).then(pl.lit("female")).otherwise(pl.lit("male"))
    )
    result, _ = study(outputs, frame, mechanisms=["mar"], mitigations=MITIGATIONS, repetitions=1)
    failed = {each.mitigation: each.reason for each in result.undefined if each.is_baseline}
    assert list(failed) == ["alternatives"] and "two groups" in failed["alternatives"]

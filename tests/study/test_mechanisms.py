"""Mixed holes, other holes in the test rows, and the data's own."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.analyses import KINDS
from evenhand.analyses.missingness_study.units import scenarios
from evenhand.errors import InvalidInput
from evenhand.methods.missing.amputation import Pattern, fit_amputer
from evenhand.reports.kinds.missingness_study import report
from evenhand.samples import hiring
from tests.study.public import thesis_study
from tests.study.small import APPLICANTS, first_repetition, study, task_of

OBSERVED = {"mechanisms": ["observed"], "columns": None}


def telling_holes(rows=3_000):
    """A value is missing more often where the outcome is unfavorable."""
    rng = np.random.default_rng(0)
    skill, other, luck = rng.normal(size=(3, rows))
    hired = skill + luck > 0
    lost = rng.random(rows) < np.where(hired, 0.05, 0.6)
    columns = {
        "sex": rng.choice(["male", "female"], rows),
        "skill": skill,
        "other": pl.Series(np.where(lost, np.nan, other), nan_to_null=True),
        "hired": np.where(hired, "yes", "no"),
    }
    return pl.DataFrame(columns), OBSERVED | {"features": ["skill", "other"]}


def test_the_risk_of_a_mixed_hole_is_the_mean_of_the_three():
    rng = np.random.default_rng(0)
    values, others = rng.normal(size=(200_000, 1)), rng.random(200_000) < 0.4
    cells = 2 * others + (values[:, 0] > 0)

    def rates(mechanism):
        amputer = fit_amputer(values, others, [Pattern((0,))], mechanism=mechanism, proportion=0.3)
        return np.bincount(cells, amputer.holes(values, others, rng)[:, 0]) / np.bincount(cells)

    assert rates("mixed") == pytest.approx(sum(map(rates, ["mcar", "mar", "mnar"])) / 3, abs=0.01)
    assert np.ptp(rates("mixed")) > 0.15


def test_ampute_makes_mixed_holes_and_needs_a_reference_for_them():
    fields = {"columns": ["experience"], "mechanism": "mixed", "proportion": 0.3}
    job = evenhand.ampute(
        hiring(5_000), sensitive=[{"column": "sex", "reference": "male"}], **fields
    )
    rates = {each.group[0]: each.rate for each in job.result.groups}
    by_value = job.result.columns[0].values
    assert job.result.rate == pytest.approx(0.3, abs=0.02)
    assert rates["female"] > rates["male"] + 0.05 and by_value[-1].rate > by_value[0].rate + 0.08
    with pytest.raises(InvalidInput, match="MAR spares"):
        evenhand.ampute(APPLICANTS, sensitive=["sex"], **fields)


def test_a_test_mechanism_changes_the_test_rows_holes_alone(outputs):
    task = task_of(outputs, mechanisms=["mcar"], test_mechanism="mnar")
    repetition = first_repetition(task)
    holes = repetition.holes_of(scenarios(task.spec)[1]).mask
    for rows, mechanism in (repetition.train, "mcar"), (repetition.test, "mnar"):
        assert (holes[rows] == repetition.holes(mechanism, 0.5).mask[rows]).all()
    usual, other = (study(outputs, test_mechanism=m)[0].cells for m in (None, "mnar"))
    for one, two in zip(usual, other, strict=True):
        assert (one == two) == (one.test_set == "complete" or one.mechanism == "mnar")
    with pytest.raises(InvalidInput, match="MAR spares"):
        task_of(outputs, sensitive=["sex"], mechanisms=["mcar"], test_mechanism="mixed")


@pytest.mark.parametrize(
    "treatment", ["mode", "mean", "indicator", "regression", "knn", "multiple"]
)
@pytest.mark.parametrize("fairness", [0, 0.5])
def test_each_imputer_that_a_study_offers_is_a_spec_of_impute(outputs, treatment, fairness):
    task = task_of(outputs, k=3, imputations=4)
    if fields := task.spec.imputer(treatment, fairness):
        spec = KINDS["impute"].parse(fields | {"dataset": "local"}).checked(task.table.profile)
        assert spec.fairness == (fairness if treatment in ("regression", "knn") else 0)
        assert (spec.k == 3, spec.imputations == 4) == (treatment == "knn", treatment == "multiple")
    assert (fields is None) == (treatment == "multiple" and fairness > 0)


def test_observed_holes_score_every_treatment_on_the_same_rows_as_plain_code(outputs):
    frame, options = telling_holes()
    options |= {"treatments": ["indicator"], "repetitions": 1, "thresholds": [0.5]}
    result, _ = study(outputs, frame, **options)
    repetition = first_repetition(task_of(outputs, frame, **options))
    train, test = repetition.train, repetition.test
    values, hired = frame["skill", "other"].to_numpy(), frame["hired"].to_numpy() == "yes"
    lost = np.isnan(values[:, 1])
    filled = np.where(np.isnan(values), 0, values)
    designs = {
        "listwise": (filled, train[~lost[train]]),
        "indicator": (np.column_stack([filled, lost]), train),
    }
    assert (result.rows.used, len(result.cells), result.imputation_errors) == (3_000, 4, [])
    for cell in result.cells:
        design, rows = designs[cell.treatment]
        scored = test if cell.test_set == "imputed" else test[~lost[test]]
        model = LogisticRegression(C=1_000).fit(design[rows], hired[rows])
        accuracy = cell.metrics["accuracy"]
        # The fill differs, which matters little in a column of noise.
        assert accuracy.mean == pytest.approx(model.score(design[scored], hired[scored]), abs=0.015)
        [paired] = [c for c in result.cells if c.is_baseline and c.test_set == cell.test_set]
        assert accuracy.shift.value == pytest.approx(
            accuracy.mean - paired.metrics["accuracy"].mean
        )


def test_holes_that_tell_the_outcome_lead_to_the_indicator(outputs):
    frame, options = telling_holes()
    options |= {"treatments": ["mode", "indicator"], "repetitions": 12}
    result, _ = study(outputs, frame, **options)
    made = report(task_of(outputs, frame, **options).spec, result)
    assert made.headline.startswith(
        "Recommended: fill by the mode with a flag. That takes accuracy"
    )
    assert result.recommendation.instead_of.treatment == "listwise"
    assert "no holes" not in " ".join([*made.finding, *(c.caption for c in made.charts)]).lower()
    filled = evenhand.run(result.recommendation.imputer, frame).plan.transform(frame)
    assert (filled["other"].null_count(), filled.width) == (0, frame.width + 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (OBSERVED, "have none in 'age'"),
        ({"mechanisms": ["observed", "mcar"]}, "Run two studies"),
        (OBSERVED | {"test_mechanism": "mar"}, "makes no holes"),
        (OBSERVED | {"treatments": ["listwise"]}, "Add other `treatments`"),
        ({"columns": None}, "Name the features"),
        ({"test_mechanism": "observed"}, "test_mechanism"),
        ({"fairness": [1.5]}, "fairness"),
        ({"rule": "single"}, "rule"),
    ],
)
def test_a_design_that_cannot_work_is_refused(outputs, options, message):
    with pytest.raises(InvalidInput, match=message):
        study(outputs, **options)


@pytest.mark.slow
def test_observed_runs_on_adults_own_holes(outputs, public_data):
    frame, spec = thesis_study(public_data, "adult")
    options = spec | OBSERVED | {"treatments": ["mode", "indicator"], "repetitions": 2}
    result, runs = study(outputs, frame, **options)
    assert result.rows.used == 48_842
    assert {d.column for d in result.distributions} == {"workclass", "occupation", "native-country"}
    kept = runs.group_by("treatment").agg(pl.mean("training_rows") * 1.5)
    assert dict(kept.rows()) == pytest.approx(
        {"listwise": 45_222, "mode": 48_842, "indicator": 48_842}, abs=150
    )
    assert all(cell.metrics["accuracy"].mean > 0.84 for cell in result.cells)


def test_the_imputer_for_indicator_flags_the_columns_that_the_study_holed(outputs):
    complete = APPLICANTS.drop_nulls()
    spec = task_of(outputs, complete).spec.imputer("indicator", 0)
    assert evenhand.run(spec, complete).result.flags == ["experience_missing", "department_missing"]

"""With `outcome`, a repair hides the group and keeps what predicts."""

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from evenhand.errors import InvalidInput
from evenhand.estimators import Repairer
from evenhand.methods.draws import row_keys
from evenhand.methods.transport.fit import Column
from evenhand.methods.transport.fit_ranking import fit_ranking
from evenhand.plans.repair import RepairPlan
from evenhand.reports.content import report_content
from tests.repair.made_up import MIXED, apply, mixed
from tests.repair.test_import import number_lists
from tests.reports.jobs import finished

OUTCOME = {"outcome": {"column": "hired", "favorable": True}}


def applicants(rows, seed):
    frame = mixed(rows, seed=seed)
    merit = frame["x"] + (frame["kind"] == "high") + np.random.default_rng(9).normal(size=rows)
    return frame.with_columns(hired=merit > 2)


def test_adults_model_keeps_more_of_its_accuracy_at_parity(fit, adult):
    features = ["relationship", "marital-status", "occupation", "age", "education-num"]
    spec = {"sensitive": ["sex"], "features": [*features, "capital-gain"]}
    label = {"column": "income", "favorable": ">50K"}
    found = fit(adult[:15_000], **spec, outcome=label)[1].evidence
    before, after = found.model.before, found.model.after
    assert before.disparate_impact < 0.4 and after.disparate_impact > 0.85
    assert before.accuracy > after.accuracy > 0.82
    assert before.auc > after.auc > 0.84
    assert 0 < found.model.redrawn < 0.06
    assert found.recoverability.after < 0.56
    assert found.implausible.after <= found.implausible.before


def test_the_evidence_agrees_with_a_model_trained_apart_and_is_in_the_finding(fit):
    spec = {"features": ["x", "count"], **OUTCOME}
    research, batch = applicants(6_000, 0), applicants(6_000, 1)
    plan, result = fit(research, **spec)
    model = HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=15, learning_rate=0.15)
    model.fit(apply(plan, research)["x", "count"], research["hired"])
    first, second = (model.predict(apply(plan, batch, seed=s)["x", "count"]) for s in (1, 2))
    found = result.evidence.model
    assert found.after.accuracy == pytest.approx(
        np.mean(first == batch["hired"].to_numpy()), abs=0.03
    )
    assert found.redrawn == pytest.approx(np.mean(first != second), abs=0.025)

    job = finished({"kind": "repair", "sensitive": ["group"], **spec}, research)
    report = report_content(job)
    said = " ".join(report.finding)
    assert f"with another seed, {found.redrawn:.1%} of that model’s decisions change" in said
    [table] = [each for each in report.tables if each.title == "A model of the outcome"]
    assert not table.written().footnotes


def test_a_batch_needs_no_outcome_and_may_have_holes_and_new_values(fit):
    research = applicants(1_500, 0).with_columns(pl.when(pl.col("id") % 9 > 0).then("hired"))
    plan, _ = fit(research, **MIXED, **OUTCOME, id_column="id")
    batch = mixed(30, seed=1)
    batch[2, "x"], batch[3, "kind"], batch[4, "kind"] = None, None, "new"
    together = apply(plan, batch, on_unknown="keep")
    assert pl.concat(apply(plan, batch[n], on_unknown="keep") for n in range(30)).equals(together)
    assert together[4].equals(batch[4])
    assert together.null_count().equals(batch.null_count())

    fields = plan.model_dump(mode="json")
    assert apply(RepairPlan.model_validate(fields), batch, on_unknown="keep").equals(together)
    for numbers in number_lists(fields["ranking"]):
        numbers.append(2**30)
        with pytest.raises(ValidationError):
            RepairPlan.model_validate(fields)
        numbers.pop()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"features": ["x", "hired"]}, "in both `outcome` and `features`"),
        ({"given": ["hired"]}, "in both `outcome` and `given`"),
        ({"where": {"hired": True}}, "needs both favorable and unfavorable"),
    ],
)
def test_an_outcome_that_makes_no_sense_is_refused(fit, spec, message):
    with pytest.raises(InvalidInput, match=message):
        fit(applicants(200, 0), **OUTCOME, **spec)


def test_the_estimator_takes_its_outcome_from_y():
    rows = applicants(1_500, 0)
    X, y = rows["group", "x", "count"], np.where(rows["hired"], "yes", "no")
    repairer = Repairer(["group"], outcome={"favorable": "yes"})
    assert make_pipeline(repairer, LogisticRegression()).fit(X, y).score(X, y) > 0.7
    assert repairer.result_.evidence.model.after.disparate_impact > 0.7
    assert repairer.get_feature_names_out().tolist() == ["x", "count"]
    with pytest.raises(InvalidInput, match="pass y to `fit`"):
        repairer.fit(X)


def test_new_rows_rank_alike_in_groups_whose_outcomes_differ():
    rng, gaps = np.random.default_rng(0), []
    groups = (np.arange(6_000) % 3 == 0).astype(np.int32)
    for _ in range(8):
        values = rng.normal(size=(30, 6_000))
        values[:3] += 0.6 * groups
        outcome = (values[:2].sum(axis=0) - 3 * groups + rng.normal(size=6_000) > 0.5) * 1
        seen = [Column(str(at), column[:1_500]) for at, column in enumerate(values)]
        ranking = fit_ranking(seen, outcome[:1_500], groups[:1_500], (1, 2), seed=0)
        new = groups[1_500:]
        ranks = ranking.cell_ranks(values[:, 1_500:], new, row_keys(np.arange(4_500), 0))
        gaps.append(ranks[new == 1].mean() - ranks[new == 0].mean())
    # A score that is fitted to the features alone gives 0.05.
    assert abs(np.mean(gaps)) < 0.025

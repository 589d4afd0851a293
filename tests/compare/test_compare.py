"""The figures of a comparison, beside Fairlearn's, scikit-learn's and the audit's."""

import numpy as np
import polars as pl
import pytest
from fairlearn import metrics as fairlearn
from sklearn.metrics import accuracy_score, roc_auc_score

from evenhand.errors import InvalidInput
from tests.audit.running import audit, label, leaves
from tests.compare.running import applicants, compare, model

SCORED = [model("old", scores=True), model("new", scores=True)]
PEERS = {
    "demographic_parity": fairlearn.demographic_parity_difference,
    "disparate_impact": fairlearn.demographic_parity_ratio,
    "equal_opportunity": fairlearn.equal_opportunity_difference,
    "equalized_odds": fairlearn.equalized_odds_difference,
    "predictive_equality": fairlearn.false_positive_rate_difference,
    "accuracy_parity": fairlearn.accuracy_score_difference,
}


@pytest.mark.parametrize(("sensitive", "weight"), [(["g"], None), (["g", "sex"], "w")])
def test_figures_and_changes_agree_with_fairlearn_and_scikit_learn(sensitive, weight):
    frame = applicants(800, lift=0.4)
    y, groups = frame["y"].to_numpy(), frame[sensitive].to_numpy()
    by = {"sample_weight": frame[weight].to_numpy() if weight else None}
    old, new = (
        {
            "accuracy": accuracy_score(y, (decision := frame[name].to_numpy()), **by),
            "auc": roc_auc_score(y, frame[f"{name}_score"], **by),
            **{gap: f(y, decision, sensitive_features=groups, **by) for gap, f in PEERS.items()},
        }
        for name in ("old", "new")
    )
    baseline, candidate = compare(frame, models=SCORED, sensitive=sensitive, weight=weight).models
    for name in old:
        assert baseline.metrics[name].value == pytest.approx(old[name])
        assert baseline.metrics[name].change.value == 0
        assert candidate.metrics[name].value == pytest.approx(new[name])
        assert candidate.metrics[name].change.value == pytest.approx(new[name] - old[name])


@pytest.mark.parametrize("fields", [{}, {"weight": "w", "count": "n"}, {"id_column": "id"}])
def test_a_models_gaps_are_its_audits_even_with_holes(fields):
    place = pl.int_range(pl.len())
    frame = applicants(900).with_columns(
        id=place // 3,
        y=pl.when((pl.col("old") == 1) | (place % 3 == 0)).then("y"),
        g=pl.when(place % 11 > 0).then("g").otherwise(pl.lit("Declined")),
    )
    fields = fields | {"sensitive": ["g", "sex"]}
    old, new = compare(frame, **fields).models
    audited = audit(frame, outcome=label("y"), prediction=label("new"), **fields)
    assert new.metrics["accuracy"].low == pytest.approx(audited.overall["accuracy"].low)
    for was, own, theirs in zip(old.attributes, new.attributes, audited.attributes, strict=True):
        for name, gap in theirs.gaps.items():
            ours = own.gaps[name]
            assert [ours.value, ours.low, ours.high] == pytest.approx(
                [gap.value, gap.low, gap.high]
            )
            assert ours.change.value == pytest.approx(gap.value - was.gaps[name].value)


@pytest.mark.parametrize("weight", [None, "w"])
def test_counts_give_what_the_expanded_rows_give(weight):
    frame, models = (
        applicants(500),
        [*SCORED, model("new", decides=False, scores=True) | {"name": "s"}],
    )
    expanded = frame[np.repeat(np.arange(frame.height), frame["n"])]
    short, long = (
        leaves(compare(rows, models=models, weight=weight, count=count).model_dump()["models"])
        for rows, count in ((frame, "n"), (expanded, None))
    )
    assert short == pytest.approx(long)


def test_swapping_the_models_mirrors_every_change():
    frame = applicants(700, lift=0.9)
    forth, back = (compare(frame, models=m).models[1] for m in (SCORED, SCORED[::-1]))
    for name, figure in forth.metrics.items():
        assert figure.change.low == pytest.approx(-back.metrics[name].change.high)


def test_a_score_alone_is_cut_at_its_median_and_has_no_accuracy():
    frame = applicants().with_columns(risk=-pl.col("new_score"))
    risk = {"name": "risk", "score": {"column": "risk", "favorable": "low"}}
    result = compare(frame, models=[model("new", decides=False, scores=True), risk, model("old")])
    first, same, decided = result.models
    audited = audit(frame, sensitive=["g"], score=risk["score"]).attributes[0].gaps
    assert same.metrics["disparate_impact"].value == audited["disparate_impact"].value
    assert same.metrics["auc"].value == pytest.approx(first.metrics["auc"].value)
    assert (
        same.changed == 0 and same.metrics["accuracy"].reason == "Model 'risk' has no prediction."
    )
    assert decided.metrics["accuracy"].value > 0.5 and decided.changed is None
    assert {figure.change.value for figure in decided.metrics.values()} == {None}


def test_top_cuts_each_model_within_the_rows_of_where():
    models = [{"name": n, "prediction": {"column": n, "top": 0.25}} for n in ("w", "new_score")]
    frame = applicants(1_000).with_row_index("row")
    result = compare(frame, models=models, where={"row": {"min": 600}})
    assert [each.metrics["selection_rate"].value for each in result.models] == [0.25, 0.25]


def test_checks_judge_each_candidate_and_not_the_baseline():
    frame = applicants(20_000, lift=0.6).with_columns(
        worse=applicants(20_000, lift=-0.4)["new"], same="old"
    )
    checks = [
        {"metric": "disparate_impact", "worse_by": 0.01},
        {"metric": "accuracy", "worse_by": 0.002},
        {"metric": "demographic_parity", "max": 0.05},
    ]
    result = compare(frame, models=[*map(model, ("old", "new", "worse", "same"))], checks=checks)
    assert [(each.model, each.status) for each in result.checks] == [
        *(("new", "pass") for _ in checks),
        *(("worse", "fail") for _ in checks),
        *(("same", status) for status in ("pass", "pass", "fail")),
    ]
    assert result.checks[0].estimate == result.models[1].metrics["disparate_impact"].change


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"models": [model("old")]}, "at least 2"),
        ({"models": [model("old"), {"name": "new"}]}, "a `prediction`, a `score` or both"),
        ({"models": [model("old"), model("new") | {"name": "OLD "}]}, "its own name"),
        ({"models": [model("old"), model("nwe")]}, r"models\[1\].prediction.column.*'new'"),
        ({"count": "n", "id_column": "w"}, "Give only one"),
        ({"count": "w"}, "in row 1, and a `count` is a whole number"),
        ({"weight": "old_score"}, "cannot be negative"),
        ({"sensitive": ["new"]}, "both `sensitive` and `models`"),
        ({"where": {"g": "a"}}, "one group of 'g'"),
        ({"checks": [{"metric": "auc", "min": 0.5}]}, "Model 'new' has no score"),
        ({"checks": [{"metric": "conditional_parity", "max": 0.5}]}, "needs strata"),
        ({"checks": [{"metric": "accuracy", "min": 0.5, "attribute": "g"}]}, "of all rows"),
        (
            {
                "models": [model("old"), model("new", decides=False, scores=True)],
                "checks": [{"metric": "demographic_parity", "worse_by": 0}],
            },
            "the other only a score",
        ),
    ],
)
def test_what_cannot_be_compared_is_refused(fields, message):
    with pytest.raises(InvalidInput, match=message):
        compare(applicants(100), **fields)


@pytest.mark.parametrize(("blanks", "is_told"), [(2, False), (12, True), (20, True)])
def test_blanks_in_one_group_of_the_intersection_pass_no_check(blanks, is_told):
    frame = applicants().filter((pl.col("g") != "a") | (pl.col("sex") != "f"))
    few = frame.head(20).with_columns(g=pl.lit("a"), sex=pl.lit("f"))
    few = few.with_columns(new=pl.when(pl.int_range(20) >= blanks).then("new"))
    checks = [{"metric": "demographic_parity", "max": 0.9}]
    result = compare(pl.concat([frame, few]), sensitive=["g", "sex"], checks=checks)
    assert ("whose g and sex is" in (result.incomplete or "")) == is_told
    assert result.checks[0].status == ("inconclusive" if is_told else "pass")

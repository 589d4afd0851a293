"""No headline says more, or less, than the figures under it."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from evenhand.analyses.repair.conclusion import evidence_notes, judge
from evenhand.analyses.repair.result import Evidence, ExposedCell, Recoverability
from evenhand.reports import evidence as wording
from evenhand.reports.content import report_content
from tests.repair.made_up import in_groups
from tests.reports.jobs import finished

SPEC = {"kind": "repair", "sensitive": ["group"], "features": ["x"]}


def report(frame, then=None, **spec):
    return report_content(finished(SPEC | spec, frame, then=then))


def text(found):
    return " ".join(found.finding)


def every_evidence():
    aucs = np.arange(0.44, 0.9, 0.013)
    cells = [[], *([ExposedCell(group=["c"], stratum=[], after=0.95, worse=w)] for w in (0, 1))]
    for before, after, margin, exposed, unmeasured in product(
        aucs, aucs, (0.005, 0.03, 0.08, 0.2), cells, (0, 0.3)
    ):
        found = Recoverability(
            before=before, after=after, margin=margin, exposed=exposed, unmeasured=unmeasured
        )
        yield found, Evidence(rows=100, features=[], recoverability=found)


def test_headlines_and_notes_agree_with_any_figures():
    for found, evidence in every_evidence():
        said, low = wording.headline(evidence), found.after - found.margin
        harms = low > max(found.before, 0.5)
        assert harms == (said == "The features reveal the group more than before")
        notes = " ".join(evidence_notes(evidence, strength=1))
        assert harms == ("made the group easier" in notes)
        if any(cell.worse for cell in found.exposed):
            assert "more than before" in said and "perhaps" not in said
        if " less" in said:
            assert found.after + found.margin < found.before
        if "still reveal the group" in said:
            assert low > 0.5 and found.before >= found.after
        if "larger groups little" in said:
            assert found.after + found.margin <= 0.6
        if "trace" in said:
            assert found.after <= found.before and found.after + found.margin <= 0.6
            assert not found.exposed and not found.unmeasured
        if "no clear trace" in said:
            assert low <= 0.5 and found.margin <= 0.1
        if "no clear change" in said:
            assert found.after + found.margin <= max(found.before, 0.5) + 0.05
            assert found.margin <= 0.05


def test_harm_to_fair_features_is_the_headline_or_is_not_ruled_out():
    rng = np.random.default_rng(0)
    research, batch = (in_groups(a=rng.random(n), b=rng.random(n)) for n in (60, 3_000))
    assert report(research).headline.startswith("The plan changes nothing")
    for smoothing in (0, 2):
        said = report(research, smoothing=smoothing).headline
        assert "helps or does harm" in said or "more than before" in said
    assert "more than before" in report(research, batch, smoothing=0).headline


def test_a_plan_too_small_to_measure_warns_of_harm():
    assert report(in_groups(a=np.arange(12), b=np.arange(12) + 5)).headline.endswith("may do harm")


def test_harm_to_one_group_is_not_hidden_by_the_gain_of_the_others():
    rng = np.random.default_rng(0)

    def rows(many, few):
        shifted = in_groups(a=rng.normal(0, 1, many), b=rng.normal(2, 1, many))
        fair = in_groups(a=rng.normal(0, 1, few), b=rng.normal(0, 1, few))
        return pl.concat([shifted.with_columns(site=1), fair.with_columns(site=2)])

    # The second site has no research row of b, so it borrows the first one's gap.
    research = rows(1_500, 8).filter((pl.col("site") == 1) | (pl.col("group") == "a"))
    job = finished(SPEC | {"given": ["site"]}, research, then=rows(4_000, 400))
    found = Evidence.model_validate(job.result["evidence"])
    assert found.recoverability.after < found.recoverability.before - 0.2
    assert wording.headline(found) == (
        "Among people alike in site, the features reveal some of the groups more than before"
    )
    assert "For “a” within “2” it rises from 0." in " ".join(wording.finding(found))


def test_a_group_too_small_to_measure_is_not_called_hidden():
    rng = np.random.default_rng(0)
    large = in_groups(a=rng.normal(0, 1, 2_000), b=rng.normal(1, 1, 2_000))
    assert "no clear trace" in report(large).headline
    for rows in (2, 20):
        found = report(pl.concat([large, in_groups(c=np.full(rows, np.nan))]))
        assert "too small to measure" in found.headline
        assert "all of “c”" in text(found)


def test_strata_too_small_to_measure_are_not_called_hidden():
    rng = np.random.default_rng(0)
    frame = in_groups(a=rng.normal(0, 1, 1_500), b=rng.normal(1, 1, 1_500))
    sites = np.tile(np.r_[np.zeros(900, int), 1 + np.arange(600) // 10], 2)
    found = report(frame.with_columns(site=sites), given=["site"])
    assert "too small to measure" in found.headline
    assert "nothing of the 40.0% of rows" in text(found)


def test_a_feature_that_still_differs_is_a_trace(fit):
    rng = np.random.default_rng(0)
    evidence = fit(in_groups(a=rng.normal(0, 1, 2_000), b=rng.normal(1, 1, 2_000)))[1].evidence
    assert judge(evidence) == "hidden"
    evidence.features[0].after.distance = 0.3
    assert "still differ" in wording.headline(evidence)
    assert "far apart in x" in " ".join(wording.finding(evidence))


@pytest.mark.parametrize(
    ("strength", "words"), [(0, "changed nothing"), (0.01, "reveal the group"), (0.5, "still do")]
)
def test_a_partial_repair_is_not_called_whole(strength, words):
    rng = np.random.default_rng(0)
    found = report(in_groups(a=rng.normal(0, 1, 900), b=rng.normal(2, 1, 900)), strength=strength)
    assert words in found.headline
    assert ("less" in found.headline) == (strength == 0.5)


def test_a_group_hidden_by_wrecking_a_feature_says_so():
    rng = np.random.default_rng(0)
    clean = in_groups(a=rng.integers(20, 70, 2_000), b=rng.integers(25, 80, 2_000))
    stray = in_groups(a=np.r_[np.arange(20, 70), 99_999], b=np.arange(25, 80))
    assert report(stray, clean, smoothing=1).headline.endswith("; x moved very far")
    assert "far" not in report(clean).headline


def test_two_groups_are_not_called_a_mean_over_groups():
    rng = np.random.default_rng(0)
    found = report(in_groups(a=rng.normal(0, 1, 300), b=rng.normal(4, 1, 300)), strength=0.2)
    assert "mean over groups" not in text(found)


def test_every_report_says_that_labels_stay_and_a_model_must_be_retrained():
    rows = in_groups(a=np.arange(60), b=np.arange(60) + 30)
    study = report(rows, kind="repair_study", research_sizes=[40], repetitions=1)
    for found in (report(rows), report(rows, rows), study):
        assert "Labels and all other columns stay" in text(found)
        assert "a model must be retrained" in text(found)


def test_a_plan_of_salaries_says_that_it_holds_them(fit):
    salaries = np.random.default_rng(0).lognormal(11, 0.4, 300).round(2)
    rows = in_groups(a=salaries[:150], b=salaries[150:]).with_columns(kind=pl.col("x") > 6e4)
    for method in ("quantile", "grid"):
        plan, result = fit(rows, method=method)
        assert str(salaries.max()) in plan.model_dump_json()
        assert plan.holds_rows and result.holds_rows
        assert any("exact values of 'x'" in note for note in plan.notes)
    assert "holds exact values" in text(report(rows))
    plan, result = fit(rows.cast({"kind": pl.String}), features=["kind"])
    assert not (plan.holds_rows or result.holds_rows or "exact" in " ".join(result.notes))


def test_a_plan_that_moves_nothing_says_so_if_the_group_can_be_told():
    rng = np.random.default_rng(0)
    a, b = (np.where(rng.random(450) < p, np.nan, rng.normal(size=450)) for p in (0.1, 0.7))
    rows = in_groups(a=a, b=b).fill_nan(None)
    for found in (report(rows), report(rows, rows[1:])):
        assert "nothing" in found.headline and found.headline.endswith("reveal the group")
        assert found.tone == "concern"


def test_many_small_differences_that_trees_miss_are_a_trace(fit, transform_job):
    rng = np.random.default_rng(0)

    def rows(count, small):
        values = rng.normal(size=(count, 60))
        values[::2] += [1.5, *[small] * 59]
        return pl.DataFrame(values).with_columns(group=pl.Series(["a", "b"] * (count // 2)))

    research = rows(1_200, 0)
    plan, result = fit(research, features=research.columns[:-1])
    assert result.evidence.recoverability.linear == 0.5
    evidence = transform_job(plan, rows(2_000, 0.05))[0].evidence
    assert evidence.recoverability.after < 0.55
    # The best sum has an AUC of Phi(0.05 sqrt(59 / 2)) = 0.607.
    assert 0.55 < evidence.recoverability.linear < 0.607
    assert wording.headline(evidence) == "Taken together, the features still reveal the group"

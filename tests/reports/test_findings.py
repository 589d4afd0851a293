"""The opening sentences of the other kinds follow the direction and the certainty of the result."""

import polars as pl
import pytest

from evenhand.analyses import KINDS
from evenhand.reports.content import report_content
from evenhand.samples import hiring
from tests.reports.jobs import example, example_on, finished
from tests.reports.pages import Page, said


def edited(kind):
    """A copy of the example's job, whose result a test may change."""
    return example(kind).model_copy(deep=True)


@pytest.mark.parametrize(
    ("before", "after", "phrases"),
    [
        (0.8, 0.51, ["no clear trace", "falls from 0.800 to 0.510"]),
        (0.8, 0.54, ["only a faint trace"]),
        (0.8, 0.6, ["less, but still do"]),
        (0.7, 0.69, ["still reveal the group."]),
        (0.6, 0.8, ["more than before", "rises from 0.600 to 0.800"]),
        (0.51, 0.5, ["no clear change"]),
        (0.54, 0.52, ["no clear change"]),
        (None, None, ["could not be measured", "unproven"]),
    ],
)
def test_recoverability(before, after, phrases):
    job = edited("repair")
    job.result["evidence"]["recoverability"] = {"before": before, "after": after, "margin": 0.03}
    assert [phrase for phrase in phrases if phrase not in said(job)] == []


def test_a_low_mean_clears_neither_an_exposed_group_nor_a_few_rows():
    job = edited("repair")
    found = {"before": 0.9, "after": 0.58, "margin": 0.1}
    job.result["evidence"]["recoverability"] = found
    assert "the rows are too few" in said(job)
    found |= {"after": 0.51, "exposed": [{"group": ["a"], "stratum": ["b"], "after": 0.8}]}
    assert "features still reveal some of the groups" in said(job)
    assert "for “a” within “b” it is up to 0.800" in said(job)


def test_a_repair_within_strata_claims_nothing_beyond_them():
    job = edited("repair")
    assert "only among people alike in degree. Over all rows" in said(job)
    job.spec["given"] = []
    assert "Over all rows" not in said(job)


def test_distances_are_drawn_beside_what_chance_gives():
    job = example("repair")
    row = report_content(job).charts[-1].panels[0].rows[0]
    drawn = {mark.key.label: mark.number.value for mark in row.marks}
    after = job.result["evidence"]["features"][0]["after"]
    assert (drawn["By chance alone"], drawn["After"]) == (
        after["distance_floor"],
        after["distance"],
    )


def test_a_repair_of_too_few_rows_is_unproven():
    frame = {"group": list("aaabbb"), "x": [1, 2, 3, 11, 12, 13]}
    spec = {"kind": "repair", "sensitive": ["group"], "features": ["x"]}
    for job in (finished(spec, frame), finished(spec, frame, then={"group": ["a"], "x": [2]})):
        assert "unproven" in Page(job).text


def test_drift_leads_the_report_of_a_batch():
    later = hiring(seed=1).with_columns(pl.col("hours") + 9)
    text = said(finished(KINDS["repair"].example, hiring(), then=later))
    assert text.startswith("This batch has drifted")
    assert "It differs in hours," in text
    assert "No drift" in said(example("transform"))


def test_drift_that_is_harmless_or_untested_is_called_so():
    job = edited("transform")
    drift = job.result["drift"]
    drift["features"][0] |= {"distance": None, "at_least": None, "reason": "Too few rows."}
    assert "too few to look for drift in experience" in said(job)
    assert "No drift" not in said(job)
    drift["detected"] = drift["mix"]["detected"] = True
    assert "alone does not weaken the repair" in said(job)
    assert "has drifted" not in said(job)


def test_a_solver_is_named_only_if_one_ran():
    job = edited("postprocess")
    job.result["solver"] = None
    assert "Solver" not in Page(job).texts
    job.result["solver"] = "sdpa"
    assert {"Solver", "sdpa"} <= set(Page(job).texts)


@pytest.mark.parametrize(("kind", "did"), [("impute", "changed"), ("postprocess", "decided")])
def test_a_batch_of_another_plan(kind, did):
    job = finished(KINDS[kind].example, hiring(), then=hiring(300, seed=1))
    assert said(job).startswith(f"The plan {did} ")


def test_who_gains_and_who_loses():
    text = said(example("postprocess"))
    assert "gap in selection rates falls" in text
    assert "rises for “female” (+" in text
    assert "falls for “male” (\N{MINUS SIGN}" in text
    assert "levelling down" not in text
    assert "uncertain" not in text


def test_levelling_down_and_doubt_are_said():
    job = edited("postprocess")
    after = job.result["held_out"]["after"]
    after["groups"][0] |= {"gained": 0, "lost": 0, "selection_rate_change": 0}
    after["demographic_parity"] = {"value": 0.33, "low": 0.2, "high": 0.4}
    assert "to 33.0 pts, but that is uncertain" in said(job)
    assert "gap in selection rates rises" in said(job)
    assert "levelling down" in said(job)


@pytest.mark.parametrize(
    ("kind", "fields", "phrase"),
    [
        ("missingness_study", {"proportions": [0.2, 0.9]}, "Too few repetitions"),
        ("postprocess_study", {"train_sizes": [0.5]}, "No method clearly changes"),
        ("repair_study", {"supports": [5, 20, "auto"]}, "No research size was shown"),
    ],
)
def test_one_repetition_proves_nothing(kind, fields, phrase):
    assert phrase in Page(example_on(kind, repetitions=1, **fields)).text


def test_a_forecast_of_dates_has_them_on_its_axis():
    def dated(frame):
        return frame.with_columns(
            month=pl.date(2030 + pl.col("month") // 12, pl.col("month") % 12 + 1, 1)
        )

    assert {"2031-02-01", "2032-07-01"} <= set(Page(example_on("forecast", dated)).texts)
    assert "The fitted value for month 24" in Page(example_on("forecast", horizon=0)).text


def test_rebalancing_says_whether_labels_changed():
    assert f"changed {example('rebalance').result['changed']} labels" in said(example("rebalance"))
    assert "No label was changed" in Page(example_on("rebalance", method="reweigh")).text


def test_an_imputer_that_holds_rows_says_so():
    assert "holds training rows" in said(example_on("impute", method="knn"))
    assert "holds training rows" not in said(example("impute"))

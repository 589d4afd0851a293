"""Verdicts, and the headlines that tell them."""

import re
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from pytest import approx

import evenhand
from evenhand.errors import InvalidInput
from evenhand.reports.content import report_content
from tests.adjusted_gap.running import APPROVED, CONTROLS, group_of, run, spec_of, staff
from tests.adjusted_gap.simulation import SHAPES, WORLDS, share_adverse, world
from tests.reports.jobs import finished

IS_B = pl.col("group") == "B"


def told(frame, **fields):
    return report_content(finished(spec_of(**fields), frame))


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS)
def test_no_true_gap_is_seldom_adverse(name):
    assert share_adverse(name, rows=600, runs=150) <= 0.05


@pytest.mark.parametrize("name", ["a line", "a square", "a product", "a label on a square"])
def test_a_true_gap_is_found(name):
    assert share_adverse(name, rows=2000, runs=5, gap=-2.5) == 1


def test_a_gap_that_a_curve_makes_is_not_adverse():
    frame, fields = world(np.random.default_rng(0), 20_000, shape=SHAPES["a product"])
    found = group_of(run(frame, **fields))
    assert found.adjusted.low > 0.3 and found.basis == "fades_when_boosted"
    assert "depends on how the controls enter" in told(frame, **fields).headline


def test_a_gap_that_a_curve_hides_is_not_clear():
    frame, fields = world(np.random.default_rng(0), 20_000, shape=SHAPES["a product"])
    frame["pay"] -= group_of(run(frame, **fields)).adjusted.value * (frame["group"] == "B")
    found = group_of(run(frame, **fields))
    assert (found.adjusted.value, found.basis) == (0, "appears_when_boosted")


def test_a_few_people_who_were_all_refused_prove_nothing():
    frame = staff(groups="A").with_columns(
        group=pl.when((pl.col("approved") == 0).cum_sum() <= 4, approved=0)
        .then(pl.lit("B"))
        .otherwise("group")
    )
    found = group_of(run(frame, outcome=APPROVED, controls=["site"]))
    assert (found.count, found.verdict) == (4, "inconclusive")
    assert found.raw.high > 0


def test_many_equal_groups_share_the_risk():
    result = run(staff(4000, gap=0, groups="ABCDEFGHIJKLMNOPQRSTUVWXYZ", seed=1))
    assert any(g.adjusted.low * g.adjusted.high > 0 for g in result.attributes[0].compared)
    assert result.verdict == "inconclusive"


def test_the_margin_decides_between_clear_and_inconclusive():
    frame = staff(groups="AB", gap=0)
    result, report = run(frame), told(frame, margin=0.5)
    assert result.attributes[0].margin == approx(0.1 * frame["pay"].std(ddof=0))
    assert (result.verdict, report.tone) == ("inconclusive", "clear")
    assert re.search("though the raw gap reaches .*, mostly through “x”", report.headline)


@pytest.mark.parametrize("far", [[3000], [1e8], [1e8, 1e5, 500]], ids=str)
def test_a_few_huge_salaries_do_not_clear_a_gap(far):
    frame = staff(6000, groups="AB").sort("group", descending=True)
    usual = run(frame)
    result = run(frame.with_columns(frame["pay"].scatter(range(len(far)), far)))
    assert result.attributes[0].margin == approx(usual.attributes[0].margin, rel=0.01)
    assert result.verdict != "clear" and "far values" in result.notes[0]
    assert not usual.notes


@pytest.mark.parametrize("favorable", [0, 1])
def test_a_third_of_a_rare_outcome_is_not_clear(favorable):
    frame = {"group": list("AABB"), "approved": [1, 0, 1, 0], "n": [9, 991, 3, 997]}
    result = run(frame, outcome=APPROVED | {"favorable": favorable}, controls=[], count="n")
    assert (result.verdict, result.attributes[0].margin) == ("inconclusive", approx(0.006 / 5))


def test_a_small_group_that_misses_a_rare_bonus_proves_nothing():
    # One in 20 has a bonus, so 40 people have none one time in eight.
    frame = {"group": ["A"] * 1000 + ["B"] * 40, "pay": [5000] * 50 + [0] * 990}
    assert run(frame, controls=[]).verdict == "inconclusive"


def test_a_bonus_that_few_get_keeps_a_margin():
    frame = staff(4000, groups="AB").with_columns(pay=pl.col("z") * (pl.col("w") < 0.4))
    assert run(frame).attributes[0].margin > 0.02 * frame["pay"].std()


def test_a_clear_headline_says_when_most_people_have_no_match():
    apart = pl.when(pl.col("w") > 1.55).then("group").otherwise("site")
    report = told(staff(groups="AB", gap=0).with_columns(site=apart), margin=1)
    assert report.tone == "clear" and "of a group have like people" in report.headline


def test_a_part_of_a_gap_in_per_cent_is_in_points():
    assert re.search(
        r"account for \S+\spts of the raw gap of \S+%", told(staff(), log=True).finding[1]
    )


@pytest.mark.parametrize(
    ("fields", "words", "behind"),
    [
        ({}, "lower for “B” than for “A”", "B"),
        ({"log": True}, "% lower for “B” than for “A”", "B"),
        ({"outcome": APPROVED}, "pts lower for “B” than for “A”", "B"),
        ({"target_favorable": "low"}, "lower for “B” than for “A”", "A"),
        ({"sensitive": [{"column": "group", "reference": "B"}]}, "higher for “A” than", "B"),
    ],
    ids=str,
)
def test_the_finding_says_whom_the_gap_is_against(fields, words, behind):
    report = told(staff(groups="AB", gap=-1), **fields)
    assert words in report.headline
    assert "the raw gap" in report.finding[0] and f"against “{behind}” is" in report.finding[0]
    is_default = not fields.keys() & {"outcome", "target_favorable"}
    assert ("taking high values to be good" in report.finding[0]) == is_default
    assert ("is money" in report.finding[1]) != ("outcome" in fields)


def test_the_waterfall_leads_from_the_raw_gap_to_the_adjusted():
    noise = np.random.default_rng(3).normal(size=(12, 900))
    more = {f"c{place}": column for place, column in enumerate(noise)}
    report = told(staff().with_columns(**more), controls=["x", "job", *more])
    raw, *steps, adjusted = (row.marks[0] for row in report.charts[1].panels[0].rows)
    ends = [mark.places[0] for mark in (raw, *steps)]
    assert [step.base for step in steps] == approx(ends[:-1])
    assert (len(steps), ends[-1]) == (10, approx(adjusted.number.value))


@pytest.mark.parametrize(
    ("columns", "fields", "words"),
    [
        ({"z": IS_B * 1.0}, {}, "no like people"),
        ({"approved": 1 * (pl.col("x") > 0)}, {"outcome": APPROVED}, "foretold for certain"),
        ({"z": pl.when(~IS_B).then("z")}, {}, "No row of “B”"),
        ({"pay": "x", "z": pl.when(~IS_B | (pl.col("w") > 1)).then("z")}, {}, "unevenly"),
    ],
)
def test_the_headline_says_what_the_model_cannot_bear(columns, fields, words):
    report = told(staff().with_columns(**columns), **fields)
    assert words in report.headline and report.tone == "inconclusive"


def test_berkeley_in_1973_as_a_table_of_counts():
    admitted = {"A": [512, 353, 120, 138, 53, 22], "B": [89, 17, 202, 131, 94, 24]}
    refused = {"A": [313, 207, 205, 279, 138, 351], "B": [19, 8, 391, 244, 299, 317]}
    frame = [
        {"group": group, "approved": approved, "department": f"d{place}", "n": people}
        for approved, table in enumerate((refused, admitted))
        for group, row in table.items()
        for place, people in enumerate(row)
    ]
    found = group_of(run(frame, outcome=APPROVED, controls=["department"], count="n"))
    assert found.raw.value == approx(-0.1416, abs=1e-4)
    assert found.odds_ratio.value == approx(1.105, abs=1e-3)
    assert found.verdict == "inconclusive"


@pytest.mark.parametrize("seed", range(40))
def test_a_handful_of_rows_gets_a_report_or_a_refusal(seed):
    random = np.random.default_rng(seed)
    choices = [{"log": True}, {"weight": "w"}, {"count": "n"}, {"id_column": "person"}]
    fields = {"outcome": APPROVED} if seed % 3 == 0 else choices[seed % 4]
    controls = random.permutation(CONTROLS)[: seed % 5].tolist()
    with suppress(InvalidInput):
        frame = staff(int(random.integers(3, 16)), seed=seed, gap=0)
        report = told(frame, controls=controls, **fields)
        assert report.tone != "clear"
        assert not re.search(r"None|nan|undefined", " ".join([report.headline, *report.finding]))


def test_the_trees_alone_take_out_a_curve(monkeypatch):
    monkeypatch.setattr("evenhand.methods.regression.boosted.MAX_BEND_CELLS", 1)
    frame, fields = world(np.random.default_rng(0), 20_000, shape=lambda x, z: x**2 + z**2)
    found = group_of(run(frame, **fields))
    assert found.boosted.low < 0 < found.boosted.high < found.adjusted.low / 3


@pytest.mark.parametrize("kind", ["adjusted_gap", "compare"])
def test_a_stray_no_among_blanks_is_asked_about(kind):
    hired = ["Yes", None, None, "Yes"] * 50 + ["No"]
    frame = pl.DataFrame({"group": list("AB") * 100 + ["A"], "hired": hired, "old": "Yes"})
    frame[0, "old"] = "No"
    labels = {name: {"column": name, "favorable": "Yes"} for name in ("old", "hired")}
    models = [{"name": name, "prediction": label} for name, label in labels.items()]
    fields = {"outcome": labels["hired"]}
    if kind == "compare":
        truth = {"column": "truth", "favorable": 1}
        frame = frame.with_columns(truth=pl.int_range(201) % 3 // 2)
        fields = {"models": models, "outcome": truth}
    with pytest.raises(InvalidInput, match="What does a blank mean"):
        evenhand.run({"kind": kind, "sensitive": ["group"]} | fields, frame)

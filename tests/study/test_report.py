"""The headline and the finding, on studies that were built to make them false."""

import re
from functools import cache

import numpy as np
import polars as pl
import pytest

from evenhand.analyses.missingness_study import KIND
from evenhand.reports.kinds.missingness_study.reading import move_of
from tests.reports.jobs import example_on, finished
from tests.reports.pages import Page, said, table_of
from tests.study.public import thesis_study
from tests.study.scripted import rates_with, scripted, words

NAME = "missingness_study"
SHIFTS = "Shifts that chance does not explain"
PARITY = "demographic_parity_difference"
ROW = pl.int_range(pl.len())
ONE_CELL = {"mechanisms": ["mcar"], "treatments": ["listwise"]}
NONE = "The evidence gives no recommendation. "
QUICK = {"mechanisms": ["mcar"], "treatments": ["mode"], "repetitions": 4}


def from_to(before, after):
    return lambda scenario: after if scenario.mechanism else before


@pytest.mark.parametrize(
    ("before", "after", "move", "tone"),
    [
        (-0.2, -0.15, "narrowing", "neutral"),
        (-0.2, -0.25, "widening", "concern"),
        (0.2, 0.25, "widening", "concern"),
        (-0.02, 0.08, "widening", "concern"),
        (0.0, -0.05, "widening", "concern"),
        (-0.2, 0.15, "reversal", "neutral"),
        (-0.05, 0.05, "reversal", "neutral"),
    ],
)
def test_a_gap_is_called_wider_only_if_its_size_grew(outputs, before, after, move, tone):
    rates = from_to(rates_with(B=before), rates_with(B=after))
    reading, made = scripted(outputs, rates, **ONE_CELL)
    [shift] = [shift for shift in reading.result.shifts if shift.metric == PARITY]
    assert move_of(shift) == move
    assert move_of(shift.model_copy(update={"effect": None})) == move
    if move == "widening":
        assert (made.tone, "can widen" in made.headline) == (tone, True)
    else:
        assert "widen the gap in selection rates" not in made.headline


def test_a_gap_that_closes_because_the_model_gave_up_is_no_gain(outputs):
    _, made = scripted(outputs, from_to(rates_with(B=-0.2), np.zeros((4, 2))), **ONE_CELL)
    assert made.tone == "concern"
    assert "can lower accuracy" in made.headline
    assert made.headline.endswith("and leave a model that selects almost nobody")
    assert "narrow" not in made.headline and "That is no gain" in words(made)


@pytest.mark.parametrize(
    ("before", "headline", "tone"),
    [
        (
            0.5,
            "Missing values and their treatment can leave a model that selects almost",
            "concern",
        ),
        (0.07, "Even with no holes the model selects very few; missing values", "inconclusive"),
    ],
)
def test_a_cost_that_falls_because_nobody_is_selected_is_no_gain(outputs, before, headline, tone):
    rates = from_to(np.full((4, 2), before), np.full((4, 2), 0.02))
    _, made = scripted(outputs, rates, **ONE_CELL)
    assert (made.headline.startswith(NONE + headline), made.tone) == (True, tone)
    assert "That is no gain: the model then selects 2.0% of people" in words(made)


def test_a_change_that_is_the_same_in_every_repetition_is_found(outputs):
    rates = from_to(rates_with(), rates_with(B=-0.2))
    assert "can widen" in scripted(outputs, rates, noise=0, **ONE_CELL)[1].headline
    _, made = scripted(outputs, lambda _: rates_with(), noise=0, **ONE_CELL)
    assert made.headline == NONE + "The holes changed no metric"


def test_a_group_of_few_people_does_not_lead(outputs):
    rates = from_to(rates_with(), rates_with(tiny=-0.25, C=-0.05))
    reading, made = scripted(outputs, rates, **ONE_CELL)
    assert {tuple(shift.group) for shift in reading.cited if shift.group} == {("C",)}
    assert "“tiny”, whose shifts are left to the tables" in words(made)
    _, made = scripted(outputs, from_to(rates_with(), rates_with(tiny=-0.25)), **ONE_CELL)
    assert made.headline.endswith("gap widens clearly only for a group with few test rows")
    assert made.tone == "inconclusive"


def test_the_widest_gap_is_told_even_if_another_moved(outputs):
    rates = from_to(rates_with(B=-0.25), rates_with(B=-0.25, C=0.05))
    reading, made = scripted(outputs, rates, noise=0, **ONE_CELL)
    assert reading.group == ["C"]
    assert "selects “B” 25.0 pts less often than “A”, and “C” as often" in words(made)
    means = next(table for table in made.tables if table.title.startswith("Means"))
    assert [row["Group"] for row in means.rows[:2]] == ["B", "C"]


def test_a_treatment_that_leaves_no_model_is_in_the_headline(outputs):
    def rates(scenario):
        return None if scenario.treatment == "listwise" else rates_with()

    _, made = scripted(outputs, rates, mechanisms=["mcar"])
    assert (made.tone, made.headline.endswith("gave no model at all")) == ("concern", True)
    assert "20 of 20 repetitions gave no logistic regression model" in words(made)


def test_silence_says_how_large_a_shift_it_could_hide(outputs):
    rates = from_to(rates_with(B=-0.1), rates_with(B=-0.2))
    _, made = scripted(outputs, rates, repetitions=2, noise=0.03, **ONE_CELL)
    reach = re.search(r"one of ([\d.]+) pts in a gap is not ruled out", words(made))
    assert (made.tone, float(reach[1]) > 10) == ("inconclusive", True)


@pytest.mark.parametrize("seed", range(12))
def test_no_headline_is_contradicted_and_what_is_cited_is_shown(outputs, seed):
    rng = np.random.default_rng(seed)
    before = rates_with() + rng.normal(0, 0.05, (4, 2))

    @cache
    def holed(*_):
        return before + rng.normal(0, 0.05, (4, 2)) * (rng.random((4, 1)) < seed / 20)

    reading, made = scripted(
        outputs,
        lambda scenario: holed(*dict(scenario).values()) if scenario.mechanism else before,
        repetitions=8,
        seed=seed,
        proportions=[0.2, 0.6],
        models=["logistic", "forest"],
    )
    large = [shift for shift in reading.result.shifts if shift.group != ["tiny"]]
    moves = {move_of(shift) for shift in large}
    assert ("can widen" in made.headline) == ("widening" in moves)
    assert bool(re.search("lower|raise the cost", made.headline)) == ("loss" in moves)
    assert (made.tone == "concern") == bool(moves & {"widening", "loss"})
    assert ("No shift" in made.headline) == (not reading.result.shifts)
    for shift in large:
        if shift.metric.endswith("difference") and move_of(shift) in ("widening", "narrowing"):
            grew = abs(shift.baseline + shift.shift.value) > abs(shift.baseline)
            assert grew == (move_of(shift) == "widening")

    shown = {
        cell.text.replace("\N{NO-BREAK SPACE}", " ")
        for table in made.tables
        if table.rows and table.most
        for row in table.written().rows
        for cell in row
    }
    cited = re.findall(r"from (\S+(?: pts)?) to (\S+?(?: pts)?)\.(?: |$)", words(made))
    assert len(cited) == len(reading.cited)
    assert {figure for pair in cited for figure in pair} <= shown
    boxes = next(chart for chart in made.charts if chart.title == "Difference in selection rates")
    lead = next((shift for shift in reading.cited if shift.group), None)
    if lead:
        assert boxes.caption.startswith(f"“{lead.group[0]}” minus")
        assert any(f"in {lead.proportion:.0%} of rows" in chart.caption for chart in made.charts)


@pytest.mark.slow
def test_pure_noise_seldom_gives_a_shift(outputs):
    found = [
        scripted(outputs, lambda _: rates_with(), repetitions=4, seed=seed, **ONE_CELL)[0].result
        for seed in range(40)
    ]
    assert sum(bool(result.shifts) for result in found) <= 4


def test_models_that_select_nobody_show_nothing_about_holes():
    def rare(frame):
        return frame.with_columns(
            hired=pl.when(ROW % 15 == 0).then(pl.lit("yes")).otherwise(pl.lit("no"))
        )

    text = said(example_on(NAME, rare, **QUICK))
    assert text.startswith(NONE + "Even with no holes the model selects almost nobody, so")
    assert "Set `objective` to `mcc`" in text


def test_a_feature_that_is_the_outcome_is_the_headline():
    features = [*KIND.example["features"], "badge"]
    job = example_on(NAME, lambda f: f.with_columns(badge="hired"), features=features, **QUICK)
    assert said(job).startswith(NONE + "The outcome can be read from “badge”")


def test_real_holes_that_fall_on_one_group_are_in_the_headline():
    def holed(frame):
        return frame.with_columns(
            age=pl.when((pl.col("sex") == "male") | (ROW % 4 == 0)).then("age")
        )

    job = example_on(NAME, holed, **QUICK)
    assert "leaves groups out unevenly)." in said(job)
    share = table_of(job, "Rows of each group")["female"]["Share left out"]
    assert f"left out {share} of “female” against 0.0% of “male”" in said(job)


def test_holes_that_another_column_drives_are_not_said_to_fall_by_group():
    patterns = [{"columns": ["experience"], "weights": {"age": 1}}]
    options = QUICK | {"mechanisms": ["mar"], "columns": ["experience"], "patterns": patterns}
    text = Page(example_on(NAME, **options)).text
    assert ("by other columns (MAR)" in text, "by group (MAR)" in text) == (True, False)


def test_a_study_of_compas_by_race_shows_the_groups_that_it_cites(public_data):
    frame, spec = thesis_study(public_data, "compas")
    spec |= {"sensitive": [{"column": "race", "reference": "Caucasian"}], "models": ["logistic"]}
    job = finished(spec | QUICK | {"mechanisms": ["mar"], "repetitions": 20}, frame)
    cited = set(re.findall(r"of (“[^”]+”) minus", said(job)))
    assert cited
    assert not cited & {"“Asian”", "“Native American”"}
    assert all(any(group in metric for metric in table_of(job, SHIFTS)) for group in cited)
    assert {group.strip("“”") for group in cited} <= set(Page(job).texts)

"""`best` and the recommendation, on studies that were built to mislead them."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from evenhand.analyses.missingness_study.best import best
from tests.study.scripted import rates_with, scripted, words
from tests.study.small import study

FILLS = {"mechanisms": ["mcar"], "treatments": ["mode", "regression"]}
UNFAIR = rates_with(B=-0.2)
SKILL = np.array([0.1, -0.1])


def regression_gives(rates, usual=UNFAIR):
    return lambda scenario: rates() if scenario.treatment == "regression" else usual


def on_imputed_rows(result):
    return [each.treatment for each in result.best if each.test_set == "imputed"]


def test_a_narrower_gap_is_recommended_with_its_price(outputs):
    fair = rates_with(B=-0.05) - SKILL / 5
    reading, made = scripted(outputs, regression_gives(lambda: fair), noise=0, **FILLS)
    assert words(made).startswith(
        "Recommended: fill by regression. That takes the gap in selection rates from 20.0 pts to "
        "5.0 pts, for 2.0 pts of accuracy (the gap leaves out “tiny”)"
    )
    assert "needs each person’s group" in words(made) and "leave out “tiny”" in words(made)
    assert on_imputed_rows(reading.result) == ["regression", "mode"]
    assert reading.result.recommendation.imputer["method"] == "regression"
    [table] = [each for each in made.tables if each.title == "Rates by group"]
    assert [row["Group"] for row in table.rows] == [*"ABCABC"]
    shown = [
        [row[f"{side} positive rate"].value for side in ("True", "False")] for row in table.rows
    ]
    np.testing.assert_allclose(shown, [*fair[:3], *rates_with(B=-0.2)[:3]])


def test_a_gap_that_opens_as_another_closes_is_in_the_headline(outputs):
    traded = rates_with()
    traded[1] = 0.85, 0.05
    _, made = scripted(outputs, regression_gives(lambda: traded), noise=0, **FILLS)
    assert "to 0.0 pts, but widens the gap in true positive rates to 25.0 pts" in words(made)


def test_best_drops_only_what_is_clearly_beaten_in_both(outputs):
    both, one = rates_with(B=-0.1) + SKILL, UNFAIR + SKILL
    reading, _ = scripted(outputs, regression_gives(lambda: both), **FILLS)
    assert on_imputed_rows(reading.result) == ["regression"]
    reading, made = scripted(outputs, regression_gives(lambda: one), **FILLS)
    assert set(on_imputed_rows(reading.result)) == {"mode", "regression"}
    assert made.headline.startswith("Recommended: fill by regression. That takes accuracy from 65")


@pytest.mark.parametrize(
    ("rates", "obstacle"),
    [
        (np.zeros((4, 2)), "nothing_to_compare"),
        (np.ones((4, 2)), "nothing_to_compare"),
        (np.full((4, 2), 0.5), "nothing_to_compare"),
        (np.full((4, 2), [0.53, 0.47]), "too_costly"),
        (rates_with(B=-0.18) - SKILL / 2, "too_costly"),
        (rates_with(B=-0.3) + SKILL, "too_costly"),
        (0.6 * UNFAIR, "too_costly"),
        (0.4 + 0.6 * UNFAIR, "too_costly"),
        (rates_with(B=-0.195), "no_clear_gain"),
    ],
    ids=[
        "nobody",
        "everyone",
        "a coin",
        "nearly a coin",
        "dear",
        "wider",
        "fewer",
        "more",
        "trifling",
    ],
)
def test_what_only_looks_better_is_not_recommended(outputs, rates, obstacle):
    reading, made = scripted(outputs, regression_gives(lambda: rates), noise=0.0005, **FILLS)
    assert (reading.result.recommendation, reading.result.obstacle) == (None, obstacle)
    assert made.headline.startswith("The evidence gives no recommendation")
    assert np.ptp(rates) or rates[0, 0] == 0.5 or on_imputed_rows(reading.result) == ["mode"]


def test_a_model_that_selects_everyone_in_some_repetitions_is_not_among_the_best(outputs):
    turns = iter([np.ones((4, 2)), UNFAIR, UNFAIR] * 20)
    reading, _ = scripted(outputs, regression_gives(turns.__next__), repetitions=60, **FILLS)
    assert (reading.result.recommendation, on_imputed_rows(reading.result)) == (None, ["mode"])


def test_what_harms_under_one_kind_of_holes_is_not_recommended(outputs):
    def rates(scenario):
        moved = -0.25 if scenario.mechanism == "mnar" else 0
        return rates_with(B=moved) if scenario.treatment == "regression" else UNFAIR

    assert (
        scripted(outputs, rates, treatments=FILLS["treatments"])[0].result.obstacle == "too_costly"
    )


def test_of_treatments_that_do_as_well_the_plainest_is_recommended(outputs):
    def rates(scenario):
        return rates_with() if scenario.treatment in ("regression", "knn") else UNFAIR

    options = FILLS | {"treatments": ["knn", "mode", "regression"], "fairness": [1, 0]}
    advice = scripted(outputs, rates, **options)[0].result.recommendation
    assert (advice.combination.treatment, advice.combination.fairness) == ("regression", 0)
    assert advice.as_good == ["knn"]


def test_mending_a_model_that_another_outdoes_unaided_is_not_recommended(outputs):
    rates = {
        "forest": regression_gives(lambda: UNFAIR + SKILL / 2),
        "svm": lambda _: UNFAIR + SKILL,
    }
    assert scripted(outputs, rates, models=["forest"], **FILLS)[0].result.recommendation
    assert not scripted(outputs, rates, models=[*rates], **FILLS)[0].result.recommendation


def test_the_objective_and_not_accuracy_judges(outputs):
    lenient = UNFAIR + np.array([0.2, 0.1])
    gives = regression_gives(lambda: lenient)
    assert scripted(outputs, gives, **FILLS)[0].result.recommendation.gain == "objective"
    assert not scripted(outputs, gives, objective="cost", **FILLS)[0].result.recommendation


def test_a_few_repetitions_recommend_nothing(outputs):
    _, made = scripted(outputs, regression_gives(rates_with), repetitions=4, **FILLS)
    assert "Nothing is recommended: that takes at least 5 repetitions" in words(made)


@pytest.mark.slow
@pytest.mark.parametrize("signal", [0, 1])
def test_the_luck_of_a_dataset_is_not_recommended(outputs, signal):
    """The group and the holed column are noise, so no choice is better in the population."""
    for seed in range(3):
        rng = np.random.default_rng(seed)
        skill, other, luck = rng.normal(size=(3, 300))
        hired = np.where(signal * skill + luck > 0, "yes", "no")
        sex = rng.choice(["male", "female"], 300)
        frame = pl.DataFrame({"sex": sex, "skill": skill, "other": other, "hired": hired})
        options = FILLS | {"features": ["skill", "other"], "columns": ["other"], "repetitions": 25}
        result, _ = study(outputs, frame, **options, mitigations=["none", "thresholds"])
        assert result.obstacle == ("no_clear_gain" if signal else "no_useful_model")


def test_many_rivals_do_not_push_the_fairest_out_of_best_by_luck():
    """It is less accurate than 200 others, and its gap is a shade narrower than theirs."""
    names = [{"mechanism": "mar", "proportion": 0.5, "test_set": "imputed"}] * 201
    dropped, rng = 0, np.random.default_rng(0)
    for _ in range(20):
        utility, gap = rng.normal(0.5, 0.01, (2, 30, 201))
        utility[:, 0] -= 0.1
        gap[:, 0] -= 1e-4
        figures = SimpleNamespace(
            measures=SimpleNamespace(spec=SimpleNamespace(confidence=0.95)),
            contenders=dict(enumerate(names)),
            sound=np.ones(201, bool),
            utility=utility,
            gap=gap,
        )
        dropped += 0 not in best(figures)
    assert dropped <= 1

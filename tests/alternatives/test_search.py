"""What a search promises, checked on new rows."""

import numpy as np
import polars as pl
import pytest

from evenhand.errors import Conflict, InvalidInput
from evenhand.reports.content import report_content
from tests.alternatives.made_up import FEATURES, applicants, gap_of, search

TODAY = {"prediction": {"column": "approved", "favorable": 1}}
QUICK = {"models": ["logistic"]}
FIVE = (0, 0.8, 0.4, -0.3, 1)


def said(job):
    content = report_content(job.record())
    return content.headline, " ".join([*content.finding, *content.notes])


@pytest.fixture(scope="module")
def job():
    return search(applicants(6_000), max_gap=0.05, **TODAY)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "leads", "shares", "family", "noise"),
    [
        ("demographic_parity", (0, 1), None, "boosting", 0.025),
        ("demographic_parity", (0, 1), None, "tree", 0.025),
        pytest.param("demographic_parity", (0, 1), (0.8, 0.2), "logistic", 0.03, id="few lead"),
        pytest.param("demographic_parity", (1, 0), (0.8, 0.2), "logistic", 0.03, id="many lead"),
        ("demographic_parity", FIVE, None, "logistic", 0.04),
        ("demographic_parity", FIVE, None, "boosting", 0.04),
        ("equal_opportunity", (0, 1), None, "logistic", 0.035),
        ("equalized_odds", (1, 0), None, "logistic", 0.035),
        ("equalized_odds", FIVE, None, "boosting", 0.06),
    ],
)
def test_the_chosen_model_keeps_its_gap_on_new_rows(rule, leads, shares, family, noise):
    """`noise` is about three standard errors of the gap."""
    found = search(
        applicants(20_000, leads, shares=shares), rule=rule, max_gap=0.05, models=[family]
    )
    new = applicants(40_000, leads, shares=shares, seed=1)
    rows = new.hstack(found.plan.transform(new.select(FEATURES)).drop(FEATURES))
    chosen, gap = found.result.chosen, gap_of(rows, rule)
    assert found.result.baseline.gap.value > 0.15
    assert chosen.search.gap <= 0.05
    assert gap < 0.05 + noise
    assert chosen.gap.low - 0.01 < gap < chosen.gap.high + 0.01
    accuracy = (rows["adjusted_decision"] == rows["repaid"]).mean()
    assert accuracy == pytest.approx(chosen.accuracy.value, abs=0.02)
    assert accuracy > found.result.baseline.accuracy.value - (0.1 if family == "tree" else 0.07)


def test_the_held_out_rows_have_no_part_in_the_choice(monkeypatch):
    from evenhand.analyses.alternatives import run

    frame, seen = applicants(2_000), []
    sample = run.Sample
    monkeypatch.setattr(run, "Sample", lambda task: seen.append(sample(task)) or seen[-1])
    first = search(frame, max_gap=0.05, models=["logistic"])
    held = pl.int_range(pl.len()).is_in(seen[0].held_out)
    decided = first.plan.transform(frame).filter(held)
    assert first.result.chosen.gap.value == pytest.approx(gap_of(decided))
    assert decided.height == first.result.held_out_rows == 500

    spoilt = frame.with_columns(skill=pl.when(held).then(-pl.col("skill")).otherwise("skill"))
    second = search(spoilt, max_gap=0.05, models=["logistic"])
    assert second.result.candidates == first.result.candidates
    assert second.plan.plan.predictor == first.plan.plan.predictor
    assert second.result.chosen.accuracy.value < 0.5
    assert not said(second)[0].startswith("An alternative")


def test_the_record_has_every_candidate_and_the_frontier_is_unbeaten(job):
    result, tried = job.result, job.data
    assert tried["candidate"].to_list() == [each.candidate for each in result.candidates]
    assert set(tried["dropped"].drop_nulls()) == set(FEATURES)
    assert tried.select("model", "method").n_unique() == 3 * 4
    usable = tried.filter(pl.col("ruled_out").is_null())
    for point in result.frontier:
        beats = (pl.col("gap") <= point.gap) & (pl.col("accuracy") > point.accuracy)
        assert usable.filter(beats).is_empty()
    best = usable.filter(pl.col("gap") <= 0.05)["accuracy"].max()
    assert tried.filter("chosen")["accuracy"].to_list() == [best] == [result.chosen.search.accuracy]


def test_todays_selection_rate_is_held(job):
    new = applicants(20_000, seed=2)
    assert job.result.baseline.search.method == "today"
    assert job.plan.transform(new)["adjusted_decision"].mean() == pytest.approx(
        new["approved"].mean(), abs=0.025
    )


def test_the_price_is_told(job):
    chosen, (headline, finding) = job.result.chosen, said(job)
    behind, ahead = chosen.groups
    assert behind.gained > 3 * behind.lost and ahead.lost > 3 * ahead.gained
    assert behind.after["selection_rate"].change.value == pytest.approx(
        (behind.gained - behind.lost) / behind.count
    )
    assert chosen.features[0].column == "place" and chosen.features[0].proxy_auc > 0.8
    assert chosen.proxies.group == ["g0"] and chosen.proxies.adjustment_auc > 0.8
    assert headline.startswith("An alternative was found") and "widens" in headline
    assert "more weight to “place”" in finding


def test_by_default_the_fairest_within_half_a_point_is_chosen():
    result = search(applicants(6_000), models=["logistic"]).result
    least = result.baseline.search.accuracy - 0.005
    assert result.baseline.search.method == "plain"
    assert result.chosen.search.gap == min(p.gap for p in result.candidates if p.accuracy >= least)
    assert result.chosen.search.gap < result.baseline.search.gap


def test_none_is_found_where_only_guessing_would_be_fair():
    frame = applicants(3_000, (0, 8))
    for fields in ({"max_gap": 0.02}, {"max_loss": 0.001, **TODAY}):
        found = search(frame, features=["place"], models=["logistic", "tree"], **fields)
        assert found.result.chosen is None and found.result.plan is None
        assert said(found)[0].startswith("None was found")
        assert found.data.height == len(found.result.candidates) > 0
    with pytest.raises(Conflict, match="found no model"):
        _ = found.plan


def test_a_model_of_noise_is_no_alternative():
    frame = applicants(3_000).with_columns(pl.col("skill", "debt").shuffle(seed=1))
    found = search(frame, features=["skill", "debt"], max_gap=0.05, **TODAY)
    assert found.result.frontier == [] and "no better than guessing" in said(found)[1]


def test_equal_groups_give_no_claim_of_a_fairer_model():
    found = search(applicants(3_000, (0, 0)), models=["logistic"], **TODAY)
    assert not said(found)[0].startswith("An alternative")


def test_a_group_that_is_too_small_is_in_the_headline():
    frame = applicants(3_000, (0, 1, -2), shares=(0.5, 0.496, 0.004))
    found = search(frame, max_gap=0.05, models=["logistic"])
    assert found.result.left_out == [["g2"]] and found.result.chosen.groups[2].after is None
    assert said(found)[0].endswith("1 group too small to judge")


def test_a_persons_rows_stay_on_one_side():
    """Otherwise trees would learn each person by heart, and seem right about pure noise."""
    people = applicants(400).with_row_index("person")
    people = people.with_columns(pl.col("repaid").shuffle(seed=1))
    fields = {"models": ["boosting"], "features": ["skill", "debt"], "max_gap": 0.2}
    frame = pl.concat([people] * 8)
    moved = frame.with_columns(pl.col("skill") + pl.int_range(pl.len()) * 1e-9)
    assert search(moved, id_column="person", **fields).result.baseline.accuracy.low < 0.55
    unnamed = search(frame, **fields)
    assert unnamed.result.baseline.accuracy.low < 0.55
    assert "taken for one person" in said(unnamed)[1]


def test_rows_that_are_equal_by_chance_are_different_people():
    frame = applicants(3_000).with_columns(pl.col("skill").round(1))
    assert search(frame, features=["skill", "place", "trade"], **QUICK).result.notes == []


@pytest.mark.parametrize(
    ("copy", "told"),
    [
        (pl.col("group").str.to_uppercase(), "group"),
        (pl.col("debt") + 100 * (pl.col("group") == "g2"), "group"),
        ((pl.col("trade") == "retail") != (pl.int_range(pl.len()) % 200 == 0), "trade"),
        (pl.format("{} {}", pl.int_range(pl.len()) % 31, "group"), "group"),
        (pl.when(pl.col("repaid") == 0).then("debt"), "repaid"),
    ],
)
def test_a_group_or_the_outcome_under_another_name_is_refused(copy, told):
    frame = applicants(3_000, FIVE).with_columns(copy=copy)
    with pytest.raises(InvalidInput, match=f"'copy' gives '{told}' away"):
        search(frame, sensitive=["group", "trade"], features=["skill", "copy"], **QUICK)


def test_features_that_together_give_the_group_away_are_in_the_headline():
    frame = applicants(3_000).with_columns(sum=pl.col("debt").round() + (pl.col("group") == "g1"))
    frame = frame.with_columns(pl.col("debt").round()).sort("group")
    found = search(frame, features=["skill", "debt", "sum"], max_gap=0.05, **QUICK)
    assert said(found)[0].startswith("The choice is blind in name only")


@pytest.mark.parametrize(
    ("column", "warning"), [("approved", "trained on these rows"), ("late", "outcome away")]
)
def test_accuracy_too_good_to_trust_is_in_the_headline(column, warning):
    nearly = pl.col("repaid") ^ (pl.int_range(pl.len()) % 20 == 0).cast(int)
    frame = applicants(2_000).with_columns(late=0).with_columns(nearly.alias(column))
    assert warning in said(search(frame, features=[*FEATURES, "late"], **TODAY, **QUICK))[0]


@pytest.mark.parametrize("cut", [4, -3.5])
@pytest.mark.parametrize("rule", ["demographic_parity", "equal_opportunity"])
def test_a_rare_decision_is_not_made_fair_by_making_it_rarer(cut, rule):
    noise = np.random.default_rng(0).logistic(size=20_000)
    frame = applicants(20_000).with_columns(repaid=(pl.col("merit") + noise > cut).cast(int))
    found = search(frame, features=["skill", "debt"], rule=rule, **QUICK)
    headline, chosen = said(found)[0], found.result.chosen
    assert not headline.startswith("An alternative") or "the share selected" in headline
    assert chosen is None or 0.005 < chosen.search.selection_rate < 0.995
    ruled_out = {each.ruled_out for each in found.result.candidates}
    assert cut > 0 or "only nearer to selecting all or none" in ruled_out


def test_a_held_out_gap_above_the_limit_is_in_the_headline():
    found = search(applicants(3_000, FIVE), max_gap=0.05, **TODAY, **QUICK)
    assert found.result.chosen.gap.value > 0.05 and found.result.doubt is None
    assert "may miss the limit of 5.0" in said(found)[0]


@pytest.mark.parametrize(("asked", "rate"), [(None, 0.5), (0.2, 0.2)])
def test_todays_score_is_cut_where_it_is_best_or_at_the_rate(asked, rate):
    frame = applicants(4_000).with_columns(risk=-pl.col("merit"))
    score = {"column": "risk", "favorable": "low"}
    result = search(
        frame, score=score, selection_rate=asked, max_gap=0.1, models=["logistic"]
    ).result
    assert result.selection_rate == pytest.approx(rate, abs=0.07)
    assert result.chosen.selection_rate.value == pytest.approx(result.selection_rate, abs=0.05)
    assert result.baseline.accuracy.value > 0.65


@pytest.mark.parametrize(
    "family", ["logistic", pytest.param("boosting", marks=pytest.mark.slow), "tree"]
)
def test_monotone_holds_against_the_data_and_against_the_rule(family):
    """`debt` hurts and `skill` zigzags. Parity would count `wealth`, a proxy, against people."""
    frame = applicants(4_000)
    noise = np.random.default_rng(1).normal(size=4_000)
    frame = frame.with_columns(
        skill=pl.col("skill") + 1.5 * (3 * pl.col("skill")).sin(),
        wealth=2 * (pl.col("group") == "g1") + noise,
    )
    fields = {"features": [*FEATURES, "wealth"], "models": [family], "max_gap": 0.1}
    ways = {"skill": 1, "wealth": 1, "debt": -1}

    def worst_step(plan):
        steps = []
        for name in set(ways) & set(plan.inputs):
            grid = pl.DataFrame({name: np.linspace(-4, 6, 60)})
            rows = frame.head(60).drop(name).join(grid, how="cross", maintain_order="left_right")
            scores = plan.apply(rows)[0]["adjusted_score"].to_numpy().reshape(60, 60)
            steps.append((np.diff(scores) * ways[name]).min())
        return min(steps)

    monotone = {name: "increasing" if way > 0 else "decreasing" for name, way in ways.items()}
    held = search(frame, monotone=monotone, **fields)
    assert worst_step(held.plan) >= 0 > worst_step(search(frame, **fields).plan)
    assert held.result.chosen.accuracy.value > (0.55 if family == "tree" else 0.62)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"features": ["skill", "group"]}, "both `features` and `sensitive`"),
        ({"features": ["skill", "repaid"]}, "both `features` and `outcome`"),
        ({"max_gap": 0.1, "max_loss": 0.1}, "not both"),
        ({"max_gap": 3}, "max_gap"),
        ({"monotone": {"trade": "increasing"}}, "a category"),
        ({"monotone": {"merit": "increasing"}}, "not a feature"),
        ({"where": {"group": ["g0"]}}, "Fewer than two groups"),
        ({"where": {"skill": {"min": 3.2}}}, "20 rows with each outcome"),
        ({"where": {"approved": [1]}, **TODAY}, "selects all"),
    ],
)
def test_what_cannot_be_searched_is_refused(fields, message):
    with pytest.raises(InvalidInput, match=message):
        search(applicants(1_000), **fields)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.3, "free"])
def test_folds_that_split_a_tie_hide_neither_a_gap_nor_a_missed_rate(rate):
    """Six kinds of row allow few decisions, and the folds together seem to allow any."""
    frame = applicants(4_000)
    found = search(frame, features=["trade", "place"], max_gap=0.2, selection_rate=rate)
    usable = [each for each in found.result.candidates if not each.ruled_out]
    assert found.result.chosen or rate == 0.3
    assert all(abs(each.selection_rate - 0.3) <= 0.01 for each in usable if rate == 0.3)
    if found.result.chosen:
        assert gap_of(found.plan.transform(frame)) < 0.25


def test_an_ordinary_model_within_the_limit_is_said_to_be():
    found = search(
        applicants(3_000, (0, 0.1)), max_gap=0.3, models=["logistic"], features=["skill"]
    )
    assert said(found)[0].startswith("The ordinary model keeps the limit")

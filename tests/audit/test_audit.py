"""The audit as a whole: its options, its notes, and what holds for any table."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import roc_auc_score

from evenhand.analyses.audit import KIND
from evenhand.samples import hiring
from tests.audit.running import HIRED as DECISION
from tests.audit.running import audit, by_name, decisions, groups_of, label, leaves

HIRING = hiring()
SCORE = {"column": "score", "favorable": "high", "probability": True}
HIRED = {"column": "hired", "favorable": "yes"}
EVERYTHING = {
    "sensitive": ["race", "sex"],
    "outcome": HIRED,
    "prediction": {"column": "shortlisted", "favorable": "yes"},
    "score": SCORE,
    "given": ["degree"],
}


def noted(result, words):
    return any(words in note for note in result.notes)


def figures(result):
    found = leaves(result.model_dump(include={"attributes", "overall", "median_score"}))
    return {path: value for path, value in found.items() if not path.endswith("effective_size")}


def estimates_in(document):
    if isinstance(document, dict) and "low" in document:
        yield document
    if isinstance(document, dict | list):
        for part in document.values() if isinstance(document, dict) else document:
            yield from estimates_in(part)


def test_attributes_come_in_order_and_then_their_intersection():
    result = audit(HIRING, **KIND.example)
    assert [a.columns for a in result.attributes] == [["race"], ["sex"], ["race", "sex"]]
    assert [a.reference for a in result.attributes] == [["White"], ["male"], ["White", "male"]]
    assert all(sum(g.count for g in a.groups) == 2000 for a in result.attributes)
    assert result.verdict == "adverse"
    assert noted(result, "some criteria cannot hold together")


def test_a_quantity_without_cuts_is_pointed_out():
    assert noted(audit(HIRING, sensitive=["age"], outcome=HIRED), "give it `cuts`")
    cut = audit(HIRING, sensitive=[{"column": "age", "cuts": [19, 39]}], outcome=HIRED)
    assert not noted(cut, "`cuts`")


def test_labels_alone_give_no_error_rates():
    result = audit(HIRING, sensitive=["sex"], outcome=HIRED)
    (attribute,) = result.attributes
    assert list(attribute.groups[0].metrics) == ["selection_rate", "base_rate"]
    assert list(attribute.gaps) == ["demographic_parity", "disparate_impact"]
    assert noted(result, "themselves audited")


def test_equal_base_rates_need_no_warning():
    frame = {"group": list("aabb"), "y": [1, 0, 1, 0], "d": [1, 0, 0, 1]}
    assert not noted(audit(frame, outcome=label("y"), prediction=label("d")), "Base rates")


def test_all_three_verdicts():
    found = groups_of(decisions(a=(500, 1000), b=(490, 1000), c=(300, 1000), d=(410, 1000)))
    assert [g.impact.verdict for g in found.values()] == [
        "clear",
        "clear",
        "adverse",
        "inconclusive",
    ]
    assert (found["c"].impact.against, found["c"].impact.shortfall) == (["a"], approx(200))
    assert found["c"].impact.p_adjusted == approx(6 * found["c"].impact.p_value, abs=0)


def test_a_group_with_an_undefined_rate_is_left_out_of_that_gap_and_named():
    frame = {"group": list("aabbcc"), "y": [1, 0, 1, 1, 0, 0], "d": [1, 0, 1, 0, 1, 0]}
    result = audit(frame, outcome=label("y"), prediction=label("d"))
    (attribute,) = result.attributes
    assert attribute.gaps["equal_opportunity"].value == 0.5
    assert attribute.left_out["equal_opportunity"] == [["c"]]
    assert attribute.left_out["equalized_odds"] == [["b"], ["c"]]
    assert noted(result, "keeps 'c' out of `equal_opportunity`")


def test_rows_without_a_decision_or_a_weight_are_counted_by_reason():
    frame = {"group": list("aaabbb"), "w": [1, None, 1, 1, None, 1], "d": [1, None, 0, 1, 0, 0]}
    result = audit(frame, prediction=label("d"), weight="w")
    assert result.rows.excluded == {"missing prediction": 1, "missing weight": 1}
    assert [group.count for group in result.attributes[0].groups] == [2, 2]


@pytest.mark.parametrize("weight", [None, "age"])
def test_each_figure_uses_every_row_that_has_its_columns(weight):
    spec = EVERYTHING | {"weight": weight}
    gaps = HIRING.with_columns(
        hired=pl.when(shortlisted="yes").then("hired"),
        score=pl.when(pl.col("age") % 4 > 0).then("score"),
    )
    result = audit(gaps, **spec)
    assert (result.verdict, result.rows.used) == ("adverse", 2000)
    assert noted(result, "without an outcome")
    found = figures(result)
    for rows, names in (
        (gaps["sex"].is_not_null(), ("selection_rate", "/impact/", "conditional", "disparate")),
        (gaps["hired"].is_not_null(), ("ppv", "base_rate", "confusion", "predictive_parity")),
        (gaps["score"].is_not_null(), ("scoring_", "median", "mean_score", "smd")),
        (gaps["hired"].is_not_null() & gaps["score"].is_not_null(), ("auc", "calibration")),
    ):
        expected = figures(audit(HIRING.filter(rows), **spec))
        paths = [path for path in expected if any(name in path for name in names)]
        assert len(paths) > 100
        assert {p: found[p] for p in paths} == approx({p: expected[p] for p in paths})


def test_a_group_with_no_score_has_no_scoring_verdict():
    frame = decisions(a=(3, 6), b=(2, 6)).with_columns(s=pl.Series([1, 2, 3, 4, 5, 6] + [None] * 6))
    b = groups_of(frame, prediction=DECISION, score={"column": "s", "favorable": "high"})["b"]
    assert (b.metrics["mean_score"].value, b.scoring_impact.ratio.value) == (None, None)
    assert (b.selected, b.scoring_impact.verdict) == (2, "inconclusive")


def test_an_adverse_score_makes_the_audit_adverse_beside_a_fair_label():
    frame = decisions(a=(500, 1000), b=(500, 1000)).with_columns(s=pl.int_range(2000))
    assert audit(frame, outcome=DECISION).verdict == "clear"
    result = audit(frame, outcome=DECISION, score={"column": "s", "favorable": "low"})
    assert result.verdict == "adverse"
    assert [g.scoring_impact.verdict for g in result.attributes[0].groups] == ["clear", "adverse"]


def test_every_set_of_verdicts_shares_the_risk_of_a_false_one():
    frame = decisions(a=(20, 60), b=(33, 60)).with_columns(other=pl.int_range(120) % 2)
    alone = groups_of(frame)["a"].impact
    among_three = groups_of(frame, sensitive=["group", "other"])["a"].impact
    assert (alone.verdict, among_three.verdict) == ("adverse", "inconclusive")
    assert among_three.p_adjusted == approx(3 * alone.p_value)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"score": {"column": "score", "favorable": "low"}}, "worse than chance"),
        ({"prediction": {"column": "shortlisted", "favorable": "no"}}, "go with unfavorable"),
        ({"prediction": HIRED}, "with itself"),
    ],
)
def test_a_likely_slip_in_the_spec_is_pointed_out(change, words):
    spec = EVERYTHING | {"sensitive": ["sex"], "given": []}
    assert noted(audit(HIRING, **spec | change), words)
    assert not noted(audit(HIRING, **spec), words)


def test_a_group_that_hangs_on_one_heavy_row_counts_as_small():
    frame = decisions(a=(30, 60), b=(30, 60)).with_columns(w=pl.Series([100] + [1] * 119))
    assert noted(audit(frame, weight="w"), "under 30 effective rows: 'a'.")


def test_many_ties_at_the_median_are_pointed_out():
    frame = {"group": list("ababa"), "s": [1, 5, 5, 5, 5]}
    assert noted(audit(frame, score={"column": "s", "favorable": "high"}), "80% of the scores")
    assert not noted(audit(HIRING, sensitive=["sex"], score=SCORE), "equal the median")


def test_equal_weights_and_row_order_change_nothing():
    plain = figures(audit(HIRING, **EVERYTHING))
    weighted = audit(HIRING.reverse().with_columns(w=0.3), **EVERYTHING, weight="w")
    assert figures(weighted) == approx(plain)


def test_whole_weights_give_the_values_of_repeated_rows():
    frame = HIRING.with_columns(w=pl.col("age") % 3)
    weighted = figures(audit(frame, **EVERYTHING, weight="w"))
    repeated = figures(audit(frame[np.repeat(np.arange(2000), frame["w"])], **EVERYTHING))
    # A standard deviation depends on the sample's size, and strata are listed by their rows.
    unlike = ("smd", "strata", "adverse")
    paths = [p for p in weighted if p.endswith("/value") and not any(w in p for w in unlike)]
    assert len(paths) > 500
    assert [weighted[p] for p in paths] == approx([repeated[p] for p in paths])


def test_a_score_is_read_from_its_favorable_end():
    frame = HIRING.with_columns(pl.col("score") * 0.99 + 0.00001).with_columns(
        risk=1 - pl.col("score")
    )
    high = groups_of(frame, sensitive=["sex"], outcome=HIRED, score=SCORE)["female"]
    risk = {"column": "risk", "favorable": "low", "probability": True}
    low = groups_of(frame, sensitive=["sex"], outcome=HIRED, score=risk)["female"]
    women = frame.filter(sex="female")
    assert high.metrics["auc"].value == approx(
        roc_auc_score(women["hired"] == "yes", women["score"])
    )
    assert high.metrics["scoring_rate"].value == (women["score"] > frame["score"].median()).mean()
    for name in ("auc", "scoring_rate", "calibration_error"):
        assert leaves(low.metrics[name].model_dump()) == approx(
            leaves(high.metrics[name].model_dump())
        )
    assert low.metrics["smd"].value == approx(-high.metrics["smd"].value)
    assert high.scoring_impact.ratio.value == high.metrics["scoring_rate"].ratio.value


def test_strata_explain_a_gap_and_reveal_its_reversal():
    # Admissions to two Berkeley departments in 1973 (Bickel, Hammel and O'Connell, 1975).
    frame = pl.concat(
        [
            decisions(men=(512, 825), women=(89, 108)).with_columns(department=pl.lit("A")),
            decisions(men=(22, 373), women=(24, 341)).with_columns(department=pl.lit("F")),
        ]
    )
    result = audit(frame, given=["department"])
    (attribute,) = result.attributes
    parity = attribute.conditional_parity
    weights = [825 * 108 / 933, 373 * 341 / 714]
    within = np.average([89 / 108 - 512 / 825, 24 / 341 - 22 / 373], weights=weights)
    overall = 113 / 449 - 534 / 1198
    women = parity.groups[1]
    assert (women.overall.value, women.within.value) == approx((overall, within))
    assert women.explained.value == approx(overall - within) == -parity.explained.value
    assert attribute.gaps["conditional_parity"].value == approx(within)
    assert parity.explained_share == approx(1 - within / overall)
    assert parity.p_value == approx(women.p_value)
    assert parity.p_value < 0.001
    assert [(s.stratum, s.count) for s in parity.strata] == [(["A"], 933), (["F"], 714)]
    assert noted(result, "Simpson")


def test_strata_that_part_the_groups_compare_nothing():
    frame = decisions(a=(5, 10), b=(2, 10)).with_columns(site="group")
    parity = audit(frame, given=["site"]).attributes[0].conditional_parity
    assert (parity.gap.value, parity.explained.value, parity.p_value) == (None, None, None)
    assert parity.gap.reason == "No stratum holds two groups."


def test_proxies_find_the_features_that_give_the_group_away():
    features = ["age", "hours", "department", "year"]
    result = audit(HIRING, sensitive=["sex", "race"], outcome=HIRED, features=features)
    sex, race, _ = (attribute.proxies for attribute in result.attributes)
    assert {proxy.column for proxy in sex.features[:2]} == {"hours", "department"}
    assert sex.recoverability.low > 0.65
    assert race.recoverability.low < 0.5 < race.recoverability.high


def test_the_nyc_preset_keeps_a_small_category_out_of_the_ratios():
    frame = decisions(White=(200, 500), Black=(120, 400), Pacific=(9, 10), Native=(2, 10))
    frame = pl.concat([frame, frame.head(30).with_columns(group=None)])
    frame = frame.with_columns(sex=pl.int_range(pl.len()) % 2)
    spec = {"sensitive": ["sex", "group"], "preset": "nyc_ll144"}
    result = audit(frame, **spec)
    assert [a.unknown for a in result.attributes] == [0, 30, 30]
    race = by_name(result.attributes[1])
    assert {
        name: (g.selected, g.impact.ratio.value, g.impact.excluded) for name, g in race.items()
    } == {
        "Black": (120, 0.75, False),
        "Native": (2, 0.5, True),
        "Pacific": (9, 1, True),
        "White": (200, 1, False),
    }
    assert noted(result, "no legal compliance")
    assert noted(
        result, "under 2% of the rows and do not set the highest rate: 'Native', 'Pacific'"
    )
    assert audit(frame, **spec, min_share=0).attributes[1].highest == ["Pacific"]


def test_a_score_alone_is_judged_by_its_scoring_rate():
    frame = {"group": list("aaaabbbb"), "s": [1, 2, 5, 9, 5, 6, 7, 5]}
    result = audit(frame, score={"column": "s", "favorable": "high"})
    a, b = result.attributes[0].groups
    assert (result.impact_of, result.median_score) == ("scoring_rate", 5)
    assert (a.selected, b.selected, a.impact.ratio.value) == (1, 2, 0.5)
    assert "selection_rate" not in a.metrics


ROW = st.tuples(
    st.sampled_from(["a", "b", "c", None]),
    st.sampled_from(["x", "y", None]),
    st.sampled_from([0, 1, None]),
    st.integers(0, 1),
    st.sampled_from([0.0, 0.1, 0.5, 1.0, None]),
    st.sampled_from([0.0, 0.1, 1.0, 1000.0]),
    st.sampled_from(["u", "v", None]),
)


@pytest.mark.filterwarnings("error", "default::ResourceWarning")
@given(st.lists(ROW, max_size=14), st.sampled_from([None, "w"]))
def test_any_small_table_gives_ordered_intervals_or_reasons(rows, weight):
    columns = ["group", "other", "y", "d", "score", "w", "site"]
    frame = pl.DataFrame(
        [("a", "x", 1, 0, 0.5, 1.0, "u"), ("a", "x", 0, 0, 0.5, 1.0, "u"), *rows],
        columns,
        orient="row",
    )
    result = audit(
        frame,
        sensitive=["group", "other"],
        outcome=label("y"),
        prediction=label("d"),
        score=SCORE,
        given=["site"],
        weight=weight,
    )
    for estimate in estimates_in(result.model_dump()):
        known = [estimate[key] for key in ("low", "value", "high") if estimate[key] is not None]
        assert np.all(np.diff(known) >= -1e-9), estimate
        assert (len(known) < 3) == bool(estimate["reason"]), estimate
        assert estimate["value"] is not None or not known, estimate
    for attribute in result.attributes:
        assert sum(group.count for group in attribute.groups) + attribute.unknown == len(frame)
        for impact in (group.impact for group in attribute.groups):
            if impact.bounds and None not in (impact.bounds.worst, impact.bounds.best):
                assert 0 <= impact.bounds.worst <= impact.bounds.best + 1e-12 <= 1 + 1e-9

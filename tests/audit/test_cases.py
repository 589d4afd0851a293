"""Small inputs that fairness tools are known to get wrong, and inputs that must be refused."""

import polars as pl
import pytest
from pytest import approx

from evenhand.errors import InvalidInput
from tests.audit.running import HIRED, audit, by_name, decisions, groups_of, label

BOTH = {"outcome": label("y"), "prediction": label("d")}


def test_text_labels_give_the_true_gap():
    gaps = audit(decisions(a=(30, 50), b=(13, 50))).attributes[0].gaps
    assert gaps["demographic_parity"].value == approx(0.34)


def test_a_favorable_value_that_is_not_there_lists_the_values():
    with pytest.raises(InvalidInput, match=r"no value 'yes'.*'hired'") as refusal:
        audit(decisions(a=(3, 5), b=(3, 5)), prediction=HIRED | {"favorable": "yes"})
    assert "'rejected'" in str(refusal.value)


def test_a_stray_label_is_no_rejection():
    frame = {"group": list("aabb"), "decision": ["hired", "rejected", "hired", "pending"]}
    with pytest.raises(InvalidInput, match=r"'pending'.*`unfavorable`.*`where`"):
        audit(frame)
    result = audit(frame, where={"decision": ["hired", "rejected"]})
    assert result.rows.model_dump() == {"total": 4, "used": 3, "excluded": {"where": 1}}


def test_weights_weigh_rates_but_not_counts():
    frame = {"group": ["a", "a"], "decision": ["hired", "rejected"], "w": [1, 3]}
    group = groups_of(frame, weight="w")["a"]
    assert group.metrics["selection_rate"].value == 0.25
    assert (group.count, group.selected, group.effective_size) == (2, 1, approx(1.6))


def test_a_missing_group_is_counted_as_unknown():
    result = audit({"group": [*"aabb", ""], "d": [1, 0, 1, 1, 0]}, prediction=label("d"))
    (attribute,) = result.attributes
    a, b = attribute.groups
    assert [g.metrics["selection_rate"].value for g in (a, b)] == [0.5, 1]
    assert (attribute.unknown, result.rows.total, result.rows.used) == (1, 5, 5)
    assert (a.impact.bounds.worst, a.impact.bounds.best) == approx((1 / 3, 0.75))
    assert any("1 row is in no group" in note for note in result.notes)


def test_signs_do_not_cancel():
    frame = {"group": list("aabb"), "y": [1, 0, 1, 0], "d": [1, 0, 0, 1]}
    gaps = audit(frame, **BOTH).attributes[0].gaps
    assert (gaps["equalized_odds"].value, gaps["separation"].value) == (1, 2)


def test_nobody_selected_has_a_difference_but_no_ratio():
    result = audit(decisions(a=(0, 9), b=(0, 5)))
    (attribute,) = result.attributes
    b = by_name(attribute)["b"]
    assert b.metrics["selection_rate"].difference.value == 0
    assert attribute.gaps["demographic_parity"].value == 0
    for ratio in (
        b.metrics["selection_rate"].ratio,
        b.impact.ratio,
        attribute.gaps["disparate_impact"],
    ):
        assert ratio.value is None
        assert ratio.reason
    assert (b.impact.below_four_fifths, b.impact.verdict) == (None, "inconclusive")
    assert any("No row is favorable" in note for note in result.notes)


def test_division_by_zero_is_no_number():
    frame = {"group": list("aabb"), "y": [1, 0, 1, 0], "d": [1, 0, 1, 1]}
    fpr = groups_of(frame, **BOTH, sensitive=[{"column": "group", "reference": "a"}])["b"].metrics[
        "fpr"
    ]
    assert fpr.difference.value == 1
    assert fpr.ratio.value is None
    assert "is 0" in fpr.ratio.reason


def test_an_interval_has_width_at_a_rate_of_zero():
    rate = groups_of(decisions(a=(0, 5), b=(3, 5)))["a"].metrics["selection_rate"]
    assert (rate.value, rate.low, rate.high) == (0, 0, approx(0.434, abs=5e-4))


def test_a_gaps_interval_holds_the_truth_for_equal_groups():
    result = audit(decisions(**dict.fromkeys("abcdefghij", (20, 50))))
    gaps = result.attributes[0].gaps
    assert gaps["demographic_parity"].low == 0 < gaps["demographic_parity"].high
    assert gaps["disparate_impact"].low < gaps["disparate_impact"].high == 1
    assert result.verdict == "inconclusive"


def test_exactly_four_fifths_is_not_below():
    frame = decisions(a=(8, 100), b=(10, 100))
    (attribute,) = audit(frame).attributes
    impact = attribute.groups[0].impact
    assert impact.ratio.value == attribute.gaps["disparate_impact"].value == 0.8
    assert impact.below_four_fifths is False
    for weight in (0.1, 0.7, 3.0):
        weighted = groups_of(frame.with_columns(w=weight), weight="w")["a"].impact
        assert weighted.below_four_fifths is False


def test_a_small_sample_is_no_proof():
    impact = groups_of(decisions(a=(3, 20), b=(16, 80)))["a"].impact
    assert (impact.ratio.value, impact.p_value) == (0.75, approx(0.757, abs=5e-4))
    assert (impact.below_four_fifths, impact.verdict) == (True, "inconclusive")


TWELVE = decisions(a=(3, 6), b=(2, 6)).with_columns(
    id=pl.int_range(12), w=pl.int_range(12) - 1, p=pl.int_range(12) / 10, zero=0, huge=1e200
)
PROBABILITY = {"column": "p", "favorable": "high", "probability": True}


@pytest.mark.parametrize("where", [{}, {"group": ["a", "b"]}], ids=["at submit", "on reading"])
@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"sensitive": ["id"]}, "'id' has 12 distinct values in 12 rows"),
        ({"weight": "w"}, "'w' holds -1, and a `weight` cannot be negative"),
        ({"weight": "zero"}, "Every `weight` in column 'zero' is 0"),
        ({"weight": "huge"}, "Rescale the column"),
        ({"score": PROBABILITY}, "'p' holds 1.1, and a probability lies from 0 to 1"),
        ({"prediction": None}, "Give an `outcome`, a `prediction` or a `score`"),
        ({"given": ["group"]}, "both `sensitive` and `given`"),
        ({"given": ["decision"]}, "both `given` and `prediction`"),
        ({"features": ["group"]}, "both `sensitive` and `features`"),
        ({"preset": "nyc_ll144"}, "exactly two attributes"),
    ],
)
def test_bad_input_gets_a_clear_answer(spec, message, where):
    with pytest.raises(InvalidInput, match=message):
        audit(TWELVE, **spec, where=where)

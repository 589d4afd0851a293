"""Tables on which an audit's figures can all be right and its conclusion wrong."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx

from evenhand.analyses.audit.result import AuditResult
from evenhand.errors import InvalidInput
from evenhand.reports.content import report_content
from tests.audit.running import HIRED, by_name, counted, decisions, in_strata, label
from tests.reports.jobs import finished
from tests.reports.pages import Page, said, table_of

PRICE = {"column": "price", "favorable": "low"}


def audit(frame, **spec):
    """The result, and the job."""
    job = finished({"kind": "audit", "sensitive": ["group"], "prediction": HIRED, **spec}, frame)
    return AuditResult.model_validate(job.result), job


def headline(job):
    return report_content(job).headline


def test_a_label_of_yes_and_blanks_must_say_what_a_blank_means():
    frame = decisions(a=(380, 800), b=(140, 800))
    frame = frame.with_columns(pl.col("decision").replace("rejected", None))
    with pytest.raises(InvalidInput, match="What does a blank mean"):
        audit(frame)
    result, job = audit(frame, prediction=HIRED | {"unfavorable": [None]})
    assert result.verdict == "adverse"
    assert "a ratio of 0.37" in said(job)


@pytest.mark.parametrize("lost", [400, 2000], ids=["a fifth", "all"])
@pytest.mark.parametrize(
    ("column", "spec"),
    [
        ("decision", {}),
        ("w", {"weight": "w"}),
        ("price", {"score": PRICE}),
        ("decision", {"score": PRICE, "prediction": None, "outcome": HIRED}),
    ],
)
def test_a_group_that_lacks_a_judged_column_far_more_often_is_a_concern(column, spec, lost):
    row = pl.int_range(6000)
    frame = pl.DataFrame({"group": np.repeat(list("abc"), 2000)}).with_columns(
        decision=np.tile(["hired", "rejected"], 3000), w=1.0, price=row % 10
    )
    assert audit(frame, **spec)[0].verdict == "clear"
    result, job = audit(frame.with_columns(pl.when(row >= lost).then(column)), **spec)
    (concern,) = result.concerns
    assert (result.verdict, concern.metric, concern.column) == ("concern", "missing_rate", column)
    assert (concern.group, concern.value, concern.against_value) == (["a"], lost / 2000, 0)
    assert f"no value for {column} is {lost / 2000:.1%} for “a”" in headline(job)


@pytest.mark.parametrize("word", ["Unknown", "Decline to self-identify"])
def test_those_who_do_not_say_are_no_group(word):
    frame = decisions(**dict.fromkeys("abcd", (200, 400)), **{word: (80, 100)})
    result, _ = audit(frame)
    (attribute,) = result.attributes
    assert [group.impact.ratio.value for group in attribute.groups] == [1] * 4
    assert (attribute.unknown, result.verdict) == (100, "clear")
    assert audit(frame, sensitive=[{"column": "group", "unknown": []}])[0].verdict == "adverse"


def test_a_clear_headline_says_when_the_unknown_could_overturn_it():
    frame = decisions(a=(500, 1000), b=(500, 1000), Unknown=(1000, 2000))
    assert headline(audit(frame)[1]).endswith("leaving aside those whose group is unknown")


@pytest.mark.parametrize(
    ("a", "b", "phrase"),
    [
        ((850, 1000), (4750, 5000), "10.0 pts lower, and an unfavorable result 3.00 times as"),
        ((8300, 20000), (10000, 20000), "41.5% for “a”, against 50.0% for “b”"),
        ((9000, 10000), (9200, 10000), "2.0 pts lower, and an unfavorable result 1.25 times as"),
        ((45000, 100000), (50000, 100000), "5.0 pts lower"),
    ],
)
def test_a_gap_that_passes_four_fifths_but_matters_is_a_concern(a, b, phrase):
    result, job = audit(counted(a=a, b=b), count="n")
    assert (result.verdict, report_content(job).tone) == ("concern", "concern")
    assert "adverse" not in {group.impact.verdict for group in result.attributes[0].groups}
    assert phrase in said(job)
    assert table_of(job, "Concerns")["Selection rate"]["Group"] == "a"


@pytest.mark.parametrize(("a", "b"), [(451, 500), (899, 919), (981, 1000)])
def test_a_sure_gap_that_is_just_too_small_is_clear(a, b):
    frame = counted(a=(1000 * a, 10**6), b=(1000 * b, 10**6))
    assert audit(frame, count="n")[0].verdict == "clear"


def test_adverse_impact_in_every_stratum_is_adverse():
    frame = in_strata(R1={"M": (160, 200), "F": (400, 800)}, R2={"M": (280, 800), "F": (40, 200)})
    assert audit(frame)[0].verdict == "clear"
    result, job = audit(frame, given=["req"])
    (attribute,) = result.attributes
    assert result.verdict == "adverse"
    assert {group.impact.verdict for group in attribute.groups} == {"clear"}
    cases = attribute.conditional_parity.adverse
    assert [case.stratum for case in cases] == [None, ["R1"], ["R2"]]
    assert [case.ratio.value for case in cases] == approx([0.7 / 1.15, 0.625, 4 / 7])
    assert said(job).startswith("Adverse impact found among people alike in req. By group, among")
    assert "a ratio of 0.57" in said(job)


def test_strata_that_fail_in_opposite_directions_are_both_shown():
    frame = in_strata(R1={"M": (350, 500), "F": (150, 500)}, R2={"M": (150, 500), "F": (350, 500)})
    result, job = audit(frame, given=["req"])
    parity = result.attributes[0].conditional_parity
    assert (result.verdict, parity.disagree) == ("adverse", True)
    assert parity.homogeneity_p < 1e-50
    assert headline(job) == "Adverse impact found in 2 strata of req"
    assert "req is “R1”, the selection rate is 30.0% for “F” against 70.0% for “M”" in said(job)
    assert "req is “R2”, the selection rate is 30.0% for “M” against 70.0% for “F”" in said(job)
    assert "The strata disagree" in said(job)
    assert "among people alike" not in said(job)


def test_one_small_stratum_among_many_is_found_and_listed():
    fair = {f"R{n}": {"M": (500, 1000), "F": (500, 1000)} for n in range(40)}
    frame = in_strata(counted, **fair, small={"M": (60, 100), "F": (25, 100)})
    result, job = audit(frame, given=["req"], count="n")
    assert headline(job) == "Adverse impact found where req is “small”"
    strata = result.attributes[0].conditional_parity.strata
    assert [stratum.stratum for stratum in strata if stratum.adverse] == [["small"]]


def test_strata_that_disagree_are_not_clear_though_none_fails_alone():
    sides = {"M": (13, 20), "F": (7, 20)}, {"M": (7, 20), "F": (13, 20)}
    result, job = audit(in_strata(**{f"R{n}": sides[n % 2] for n in range(60)}), given=["req"])
    assert result.verdict == "inconclusive"
    assert "The strata disagree" in said(job)


def test_a_gap_that_matters_only_within_strata_is_a_concern():
    high, low = {"M": (1800, 2000), "F": (3280, 4000)}, {"M": (2640, 4000), "F": (1160, 2000)}
    frame = in_strata(counted, R1=high, R2=low)
    assert audit(frame, count="n")[0].verdict == "clear"
    result, job = audit(frame, count="n", given=["req"])
    assert result.verdict == "concern"
    assert "among people alike in req is 70.0% for “F”, against 78.0% for “M”" in headline(job)


def test_a_score_beside_a_label_is_judged_within_strata_too():
    frame = in_strata(R1={"M": (350, 500), "F": (150, 500)}, R2={"M": (150, 500), "F": (350, 500)})
    frame = frame.with_columns(
        price=(pl.col("decision") == "rejected") * 1, decision=np.tile(["hired", "rejected"], 1000)
    )
    result, job = audit(frame, given=["req"], score=PRICE)
    assert result.attributes[0].conditional_parity.verdict == "clear"
    assert headline(job) == "Adverse impact found in the score in 2 strata of req"


def test_no_share_is_explained_where_few_rows_can_be_compared():
    frame = in_strata(
        R0={"M": (10, 20), "F": (10, 20)}, R1={"M": (800, 1000)}, R2={"F": (200, 1000)}
    )
    result, job = audit(frame, given=["req"])
    parity = result.attributes[0].conditional_parity
    assert (parity.comparable, parity.explained_share, parity.explained.value) == (40, None, None)
    assert parity.groups[1].explained.value is None
    assert "Only 40 of 2,040 rows" in said(job)


def test_a_model_that_is_always_wrong_for_one_group_is_a_concern():
    frame = decisions(A=(500, 1000), B=(500, 1000))
    right = (pl.col("decision") == "hired") == (pl.col("group") == "A")
    result, job = audit(frame.with_columns(truth=right * 1), outcome=label("truth"))
    assert result.verdict == "concern"
    assert [(c.metric, c.group) for c in result.concerns] == [("tpr", ["B"]), ("fpr", ["A"])]
    assert "true positive rate is 0.0% for “B”, against 100.0% for “A”" in headline(job)


def test_a_large_gap_in_errors_that_adjustment_excuses_is_not_clear():
    frame = pl.concat(
        counted(**groups).with_columns(truth=truth)
        for truth, groups in (
            (1, {"a": (800, 1000), "b": (800, 1000)}),
            (0, {"a": (20, 100), "b": (34, 100)}),
        )
    )
    result, job = audit(frame, outcome=label("truth"), count="n")
    assert (result.verdict, result.concerns, len(result.doubts)) == ("inconclusive", [], 1)
    assert "a gap by group in the false positive rate is neither" in headline(job)


def test_prices_that_differ_on_one_side_of_the_median_are_a_concern():
    frame = {"group": np.repeat(["A", "B"], 1000), "price": [4, 6] * 500 + [4, 12] * 500}
    result, job = audit(frame, prediction=None, score=PRICE)
    (concern,) = result.concerns
    assert (result.verdict, concern.group, concern.difference.value) == ("concern", ["B"], 3)
    assert "mean price is 8 for “B” and 5 for “A”: 3 higher, where higher is worse" in said(job)


@pytest.mark.parametrize("prices", [(4, 6, 4, 6.1), (4, 5, 8, 9), (1e7, 1e7 + 1, 1e7, 1e7 + 1.1)])
def test_a_scores_finding_always_gives_the_means(prices):
    frame = {"group": list("AABB") * 500, "price": [float(price) for price in prices] * 500}
    assert "By group, the mean price is " in said(audit(frame, prediction=None, score=PRICE)[1])


def with_sex(frame):
    return frame.with_columns(sex=np.resize(["f", "m"], frame.height))


def test_a_category_that_the_local_law_leaves_out_convicts_nobody():
    frame = with_sex(decisions(a=(1000, 2000), b=(1000, 2000), c=(64, 70)))
    result, job = audit(frame, sensitive=["sex", "group"], preset="nyc_ll144")
    rows = table_of(job, "Local Law 144: selection rates by group")
    assert [row["Impact ratio"] for row in rows.values()] == ["1.00"] * 3
    assert result.verdict == "clear"
    assert headline(job).endswith("leaving aside the smallest categories")
    assert "higher for “c” (91.4% of 70 rows), but a group under 2% of the rows" in said(job)


def test_the_local_laws_scoring_table_counts_those_who_were_scored():
    frame = decisions(women=(150, 305), men=(150, 300), Unknown=(5, 20))
    row = pl.int_range(625)
    frame = with_sex(frame).with_columns(price=pl.when(row.is_between(54, 611)).then(row % 50))
    _, job = audit(frame, sensitive=["sex", "group"], preset="nyc_ll144", score=PRICE)
    for rate, women, unknown in (("selection", "305", 20), ("scoring", "251", 7)):
        title = f"Local Law 144: {rate} rates by group"
        assert table_of(job, title)["women"]["Applicants"] == women
        (table,) = (table for table in report_content(job).tables if table.title == title)
        assert f"unknown: {unknown}." in table.caption


def test_two_rows_do_not_set_the_ratios_of_compas_women(public_data):
    result, job = audit(
        pl.read_csv(public_data / "data/compas.csv", infer_schema_length=None),
        sensitive=[{"column": "race", "reference": "Caucasian"}],
        prediction={"column": "score_text", "favorable": "Low", "unfavorable": ["Medium", "High"]},
        where={"sex": "Female"},
    )
    (attribute,) = result.attributes
    groups = by_name(attribute)
    assert (groups["Asian"].count, groups["Asian"].impact.excluded) == (2, True)
    assert groups[attribute.highest[0]].count >= 30
    assert "of “Caucasian”, the reference" in report_content(job).finding[0].split(". ")[0]


def test_a_small_group_that_is_surely_ahead_is_not_hidden():
    among_large, job = audit(decisions(a=(500, 1000), b=(500, 1000), few=(25, 25)))
    assert (among_large.verdict, among_large.attributes[0].highest) == ("concern", ["a"])
    assert "against 100.0% for “few”" in headline(job)
    only_rival, _ = audit(decisions(a=(500, 1000), few=(25, 25)))
    assert (only_rival.verdict, only_rival.attributes[0].highest) == ("adverse", ["few"])
    lucky, _ = audit(decisions(a=(500, 1000), few=(2, 2)))
    assert (lucky.verdict, lucky.attributes[0].highest) == ("inconclusive", ["a"])


def test_a_table_of_counts():
    frame = counted(f=(300, 1000), m=(500, 1000))
    result, job = audit(frame, count="n")
    impact = result.attributes[0].groups[0].impact
    assert (result.verdict, result.people, result.rows.used) == ("adverse", 2000, 4)
    assert (impact.p_value, impact.shortfall) == (approx(7.5e-20, rel=0.01, abs=0), approx(200))
    assert table_of(job, "Impact by group")["f"]["People"] == "1,000"
    assert "as “count”" in report_content(audit(frame, weight="n")[1]).finding[0]
    survey = decisions(f=(300, 1000), m=(500, 1000)).with_columns(w=pl.int_range(2000) % 90 + 1)
    assert "“count”" not in Page(audit(survey, weight="w")[1]).text


@pytest.mark.parametrize("role", ["prediction", "outcome"])
def test_a_label_with_one_value_is_never_clear(role):
    frame = decisions(a=(500, 1000), b=(500, 1000)).with_columns(pay=pl.int_range(2000) + 30_000)
    result, job = audit(frame, **{role: {"column": "pay", "favorable_above": 45}})
    assert (result.verdict, result.one_valued) == ("inconclusive", ["pay"])
    assert headline(job).startswith("Inconclusive: pay is favorable in every row")
    with pytest.raises(InvalidInput, match=r"45\.000"):
        audit(frame, **{role: {"column": "pay", "favorable_above": "45.000"}})


def test_a_date_can_be_a_proxy():
    starts = [str(date(2020, 1, 1) + timedelta(days)) for days in range(400)]
    frame = decisions(f=(100, 200), m=(100, 200)).with_columns(start=pl.Series(starts))
    frame = frame.with_columns(noise=np.random.default_rng(0).random(400))
    result, job = audit(frame, features=["noise", "start"])
    assert result.attributes[0].proxies.recoverability.value > 0.98
    assert "it shows most in “start”." in said(job)
    assert "was not shown to guess" in said(audit(frame, features=["noise"])[1])


TWO = np.repeat(["A", "B"], 4000)


def scored(price, **columns):
    return pl.DataFrame({"group": TWO, "price": price, **columns})


@pytest.mark.parametrize("outlier", [9999, -1e12])
def test_one_outlier_does_not_hide_a_gap_in_prices(outlier):
    price = np.array([4.0, 6] * 2000 + [4, 12] * 2000)
    price[0 if outlier < 0 else 1] = outlier
    result, job = audit(scored(price), prediction=None, score=PRICE)
    assert [(c.metric, c.group) for c in result.concerns] == [("winsorized_mean", ["B"])]
    assert "mean price with its outliers capped is 8 for “B”, against 5" in headline(job)


def test_skew_does_not_hide_a_gap_in_scoring_rates():
    normal = np.tile(np.random.default_rng(0).normal(size=4000), 2) + 0.26 * (TWO == "B")
    result, job = audit(scored(np.exp(2.5 * normal)), prediction=None, score=PRICE)
    assert [(c.metric, c.group) for c in result.concerns] == [("scoring_rate", ["B"])]
    assert headline(job).startswith("Concern by group: the scoring rate is 4")


def test_a_higher_price_in_every_tier_is_a_concern():
    tier = np.tile([0, 1], 4000)
    fair = 10.0 * tier + np.tile([4, 4, 5, 5], 2000)
    spec = {"prediction": None, "score": PRICE, "given": ["tier"]}
    assert audit(scored(fair, tier=tier), **spec)[0].verdict == "clear"
    assert audit(scored(0.1 + 0.7 * tier, tier=tier), **spec)[0].verdict == "clear"
    _, job = audit(scored(fair + 0.5 * (TWO == "B"), tier=tier), **spec)
    assert "mean price among people alike in tier is 10 for “B”, against 9.5" in headline(job)


def test_a_score_that_ranks_one_group_backwards_is_a_concern():
    truth = np.tile([0, 1], 4000)
    frame = scored(np.where(TWO == "A", 1 - truth, truth), truth=truth)
    _, job = audit(frame, prediction=None, score=PRICE, outcome=label("truth"))
    assert headline(job) == "Concern by group: the AUC is 0.000 for “B”, against 1.000 for “A”"


def test_a_clear_headline_says_when_mistakes_could_not_be_compared():
    frame = decisions(A=(500, 1000), B=(500, 1000))
    frame = frame.with_columns(truth=pl.when(group="A").then(pl.int_range(2000) % 2))
    _, job = audit(frame, outcome=label("truth"))
    assert headline(job).endswith("leaving aside mistakes that could not be compared")
    assert "or no unfavorable one, for “B”" in said(job)


def test_one_point_in_every_stratum_stays_clear_where_nearly_all_are_selected():
    rates = {"R1": (910, 900), "R2": (995, 985)}
    strata = {r: {"M": (250 * m, 250_000), "F": (250 * f, 250_000)} for r, (m, f) in rates.items()}
    assert audit(in_strata(counted, **strata), count="n", given=["req"])[0].verdict == "clear"


def test_a_small_group_that_is_surely_ahead_is_not_put_down_to_too_few_rows():
    _, job = audit(decisions(a=(200, 1000), b=(200, 1000), few=(28, 29)))
    assert "too few" not in said(job)


def test_a_stray_no_does_not_settle_what_the_blanks_mean():
    frame = decisions(a=(380, 800), b=(140, 800))
    is_written = (pl.col("decision") == "hired") | (pl.int_range(1600) == 799)
    frame = frame.with_columns(pl.when(is_written).then("decision"))
    with pytest.raises(InvalidInput, match="blank for 1,079 and unfavorable for only 1"):
        audit(frame)
    for spec, verdict in (
        ({"prediction": HIRED | {"unfavorable": ["rejected", None]}}, "adverse"),
        ({"where": {"decision": ["hired", "rejected"]}}, "clear"),
    ):
        assert audit(frame, **spec)[0].verdict == verdict


def test_those_who_do_not_say_are_a_concern_if_far_behind():
    result, job = audit(decisions(a=(320, 1000), b=(300, 950), Declined=(0, 169)))
    assert (result.verdict, result.concerns[0].group) == ("concern", [None])
    assert headline(job).endswith("is 0.0% for “(unknown)”, against 32.0% for “a”")


def test_the_attribute_that_fails_is_compared_within_strata():
    frame = in_strata(R1={"M": (640, 800), "F": (160, 200)}, R2={"M": (40, 200), "F": (160, 800)})
    frame = frame.with_columns(race=np.resize([*"x" * 60, "y"], 2000))
    _, job = audit(frame, sensitive=["group", "race"], given=["req"])
    assert "is +36.0 percentage points overall, and 0.0 among people alike in req" in said(job)


def test_the_stratum_that_fails_is_named():
    frame = in_strata(R1={"M": (500, 1000), "F": (250, 1000)}, R2={"M": (5, 10), "F": (3, 10)})
    result, job = audit(frame, given=["req"])
    assert "1 of 2 strata surely fails: “R1”." in said(job)
    assert "audited alone" not in " ".join(result.notes)


def test_base_rates_that_differ_by_chance_get_no_note():
    frame = decisions(a=(500, 1000), b=(500, 1000))
    frame = frame.with_columns(truth=(pl.int_range(2000) % 3 == 0) * 1)
    assert "Base rates" not in " ".join(audit(frame, outcome=label("truth"))[0].notes)


def test_a_high_cut_of_a_number_with_blanks_is_audited():
    mark = np.tile([*range(100), *[np.nan] * 100], 40)
    frame = pl.DataFrame({"group": TWO, "mark": mark}).fill_nan(None)
    result, _ = audit(frame, prediction={"column": "mark", "favorable_above": 95})
    assert result.overall["selection_rate"].value == 0.04

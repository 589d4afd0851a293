"""Completed copies, and the audit that pools them."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import evenhand
from evenhand.analyses import KINDS
from evenhand.errors import InvalidInput
from evenhand.files.options import ReadOptions
from evenhand.methods.metrics.pooling import degrees_of_freedom
from evenhand.monitors.arrivals import read_arrival
from evenhand.monitors.spec import MonitorSpec
from evenhand.reports.content import report_content
from evenhand.samples import hiring
from evenhand.tables import Table
from tests.missing.copies import CHOSEN, HIRED, applicants, audit, copies, holed, women

COPY = "imputation_copy"
RATING = {"column": "rating", "favorable": "high"}
COMPLETE = applicants(2_000, 0)
HOLED = holed(holed(holed(COMPLETE, "hired", 0), "rating", 1), "grade", 2)


@pytest.fixture(scope="module")
def job():
    return copies(HOLED, ["test", "chosen", "rating", "grade"], imputations=10)


def stacked(frame, count):
    return pl.concat(frame.with_columns(pl.lit(n + 1).alias(COPY)) for n in range(count))


def leaves(part, path=""):
    if isinstance(part, dict | list):
        for key, value in part.items() if isinstance(part, dict) else enumerate(part):
            if key not in ("notes", "imputations", "effective_size"):
                yield from leaves(value, f"{path}.{key}")
    else:
        yield path, part


def test_copies_keep_what_was_observed_and_differ_in_the_rest(job):
    parts = job.data.partition_by(COPY, include_key=False)
    assert len(parts) == 10
    for part in parts:
        assert part.null_count().sum_horizontal().item() == 0
        assert HOLED.select(pl.coalesce(name, part[name]) for name in part.columns).equals(part)
    assert not parts[0].equals(parts[1])
    assert "10 completed copies" in job._repr_html_()


def test_columns_outside_the_model_are_left_out():
    job = copies(HOLED, ["test"], imputations=2)
    assert job.data.columns == ["sex", "test", "hired", COPY]
    assert "'chosen'" in job.result.notes[0]


@pytest.mark.parametrize(
    "fields",
    [
        {"prediction": CHOSEN, "checks": [{"metric": "equal_opportunity", "max": 0.1}]},
        {"score": RATING, "target": "test", "given": ["grade"]},
        {"weight": "weight", "score": RATING, "where": {"grade": ["a", "b"]}},
        {"outcome": {"column": "grade", "classes": True}},
    ],
)
def test_copies_that_agree_give_the_audit_of_one(fields):
    frame = COMPLETE.with_columns(weight=1 + pl.col("test").abs())
    pooled, plain = (
        dict(leaves(audit(data, **fields).model_dump())) for data in (stacked(frame, 7), frame)
    )
    assert pooled == {
        path: pytest.approx(leaf, rel=1e-5, abs=1e-9) if isinstance(leaf, float) else leaf
        for path, leaf in plain.items()
    }


def rubin(estimates, variances, complete):
    """The textbook's estimate and the half-width of its 95% interval."""
    m, within = len(estimates), np.mean(variances)
    total = within + (1 + 1 / m) * np.var(estimates, ddof=1)
    share = 1 - within / total
    old, observed = (m - 1) / share**2, (complete + 1) / (complete + 3) * complete * (1 - share)
    freedom = old * observed / (old + observed)
    assert degrees_of_freedom(share, m, complete) == pytest.approx(freedom)
    return np.mean(estimates), stats.t.ppf(0.975, freedom) * np.sqrt(total)


@pytest.mark.parametrize(("metric", "column"), [("base_rate", "hired"), ("mean_score", "rating")])
def test_a_groups_figure_is_pooled_by_rubins_rules(job, metric, column):
    values = job.data.filter(sex="f")[column].to_numpy().reshape(10, -1)
    size = values.shape[1]
    value, reach = rubin(values.mean(axis=1), values.var(axis=1, ddof=1) / size, size - 1)
    result = audit(job.data, score=RATING)
    found = women(result).metrics[metric]
    assert found.value == pytest.approx(value)
    assert 0.99 < (found.high - found.low) / 2 / reach < 1.06
    assert (result.rows.total, women(result).count, result.imputations) == (2_000, size, 10)


def test_the_gap_within_drawn_strata_is_pooled_by_rubins_rules(job):
    def within(data):
        found = audit(data, given=["grade"]).attributes[0].conditional_parity.groups[0].within
        return found.value, (found.high - found.low) / 2

    values, reaches = np.transpose([within(part) for part in job.data.partition_by(COPY)])
    assert within(job.data) == pytest.approx(rubin(values, (reaches / 1.96) ** 2, 1_998), rel=0.06)


def test_copies_that_disagree_give_no_verdict_and_pass_no_check():
    def copy(number, hired):
        flags = [1] * hired + [0] * (500 - hired) + [1, 0] * 250
        return pl.DataFrame({"sex": ["f"] * 500 + ["m"] * 500, "hired": flags, COPY: number})

    checks = [{"metric": "demographic_parity", "max": 0.25}]
    calm, torn = (
        audit(pl.concat(copy(*each) for each in enumerate(hired, 1)), checks=checks)
        for hired in ([190] * 4, [130, 250, 140, 240])
    )
    assert (calm.verdict, calm.checks[0].status) == ("adverse", "pass")
    assert (torn.verdict, torn.checks[0].status) == ("inconclusive", "inconclusive")
    assert women(torn).impact.p_value > 0.05


def test_draws_keep_a_relation_that_only_one_group_has():
    frame = applicants(6_000, 3, bias=2)
    pooled = audit(copies(holed(frame, "hired", 3), imputations=5).data, prediction=CHOSEN)
    for metric in ("tpr", "fpr"):
        truth = women(audit(frame, prediction=CHOSEN)).metrics[metric].difference.value
        assert women(pooled).metrics[metric].difference.value == pytest.approx(truth, abs=0.04)


def test_a_few_values_that_agree_do_not_settle_a_groups_holes():
    few = pl.DataFrame({"sex": "f", "test": 0.0, "hired": [0] * 6 + [None] * 194})
    frame = pl.concat([COMPLETE.filter(sex="m").select(few.columns), few])
    rate = women(audit(copies(frame, ["test"]).data)).metrics["selection_rate"]
    assert rate.high > 0.15


def test_a_group_with_no_value_of_its_own_keeps_its_holes():
    job = copies(COMPLETE.with_columns(hired=pl.when(sex="m").then("hired")), imputations=2)
    assert job.data.filter(sex="f")["hired"].is_null().all()
    assert any("stay for 'f'" in note for note in job.result.notes)
    assert audit(job.data).verdict == "concern"


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "json", "parquet"])
def test_a_saved_file_is_still_pooled(suffix, tmp_path):
    job = copies(HOLED.head(300), imputations=3)
    job.save_data(path := tmp_path / f"copies.{suffix}")
    assert audit(path).attributes == audit(job.data).attributes


def test_the_long_format_of_other_programs_is_pooled(job):
    long = pl.concat([HOLED.with_columns(pl.lit(0).alias(COPY)), job.data]).rename({COPY: ".imp"})
    assert audit(long).model_dump() == audit(job.data).model_dump()


def test_one_copy_may_be_used_and_is_said_to_be_one(job):
    result = audit(job.data, where={COPY: [2]})
    assert (result.imputations, result.rows.used) == (None, 2_000)
    assert "one completed copy" in result.notes[0]


@pytest.mark.parametrize("name", [n for n, k in KINDS.items() if k.sample == "hiring"])
def test_every_other_kind_refuses_copies(name):
    kind, table = KINDS[name], Table(stacked(hiring(300), 2))
    spec = kind.parse({"dataset": "copies", **kind.example})
    if name == "audit":
        assert spec.checked(table.profile).pools_copies
        return
    with pytest.raises(InvalidInput, match="2 completed copies"):
        spec.checked(table.profile)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"features": ["test"]}, "their own copy"),
        ({"id_column": "test"}, "a different person"),
        ({"outcome": {"column": "test", "top": 100}}, "from copy to copy"),
        ({"stages": [CHOSEN, HIRED], "outcome": None}, "never reached"),
        ({"given": [COPY]}, "pools over it"),
    ],
)
def test_what_cannot_be_pooled_is_refused(job, fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        audit(job.data, **fields)


def test_a_file_that_was_cut_short_is_refused(job):
    with pytest.raises(InvalidInput, match="cut short"):
        audit(job.data.head(15_000))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"outcome": None}, "shrink the gaps"),
        ({"fairness": 0.5}, "hide the gaps"),
        ({"method": "knn"}, "not known yet"),
        ({"columns": ["test"]}, "no hole"),
    ],
)
def test_draws_that_would_mislead_are_refused(fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        copies(HOLED, **fields)


def test_the_report_says_that_it_pools(job):
    report = evenhand.audit(job.data, sensitive=["sex"], outcome=HIRED)._repr_html_()
    assert "pools 10 completed copies" in report
    assert "All 2,000 rows used" in report


def test_the_headline_says_that_it_rests_on_draws(job):
    def headline(data, **fields):
        job = evenhand.audit(data, sensitive=["sex"], outcome=HIRED, **fields)
        return report_content(job.record()).headline

    assert headline(job.data).endswith("the imputed values were missing at random)")
    assert "in one imputed copy" in headline(job.data, where={COPY: [1]})
    assert "imputed" not in headline(COMPLETE)


def test_a_monitor_refuses_copies_and_a_transform_judges_no_drift_by_them(job, tmp_path):
    spec = MonitorSpec.model_validate(
        {"name": "m", "sensitive": ["sex"], "prediction": CHOSEN, "id_column": "id"}
        | {"time_column": "day", "checks": [{"metric": "demographic_parity", "max": 0.1}]}
    )
    body = job.data.with_row_index("id").write_csv().encode()
    with pytest.raises(InvalidInput, match="imputed copies"):
        read_arrival(spec, None, body, "text/csv", ReadOptions(), 0)

    plan = evenhand.impute(COMPLETE, features=["test", "rating"]).plan
    for frame, drift in (COMPLETE, "none"), (stacked(COMPLETE.head(50), 40), "unchecked"):
        frame.write_csv(path := tmp_path / "rows.csv")
        assert plan.transform_file(path, tmp_path / f"{drift}.csv").drift == drift

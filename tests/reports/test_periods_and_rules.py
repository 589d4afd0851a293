"""A report speaks in its job's own terms: the periods as they were given, and the rule's rates."""

import re
from datetime import date

import numpy as np
import polars as pl
import pytest

from evenhand.reports.content import report_content
from evenhand.reports.metrics import METRICS, RULE_RATES
from evenhand.reports.render import render_report
from tests.reports.jobs import example_on, finished
from tests.reports.pages import table_of

MONTHS = [date(2020 + n // 12, n % 12 + 1, 1) for n in range(14)]
PERIODS = {
    "years": list(range(2005, 2019)),
    "months": [f"{month:%Y-%m}" for month in MONTHS],
    "named months": [f"{month:%b %Y}" for month in MONTHS],
    "quarters": [f"{2020 + n // 4} Q{n % 4 + 1}" for n in range(14)],
    "days": [f"{day}/03/2024" for day in range(14, 28)],
    "dates": MONTHS,
}


@pytest.mark.parametrize("periods", PERIODS.values(), ids=PERIODS)
def test_a_forecast_writes_its_periods_as_they_were_given(periods):
    values = 100 + np.random.default_rng(0).normal(size=24)
    frame = {"group": ["a"] * 12 + ["b"] * 12, "when": periods[:12] * 2, "visits": values}
    spec = {"sensitive": ["group"], "period": "when", "value": "visits", "horizon": 2}
    job, written = finished({"kind": "forecast", **spec}, frame), list(map(str, periods))
    assert f"for when {written[-1]} is" in report_content(job).headline
    assert list(table_of(job, "The forecast")) == written[12:]
    texts = re.findall(r"<text[^>]*>([^<]*20\d\d[^<]*)</text>", render_report(job))
    assert len(texts) >= 5 and set(texts) <= set(written)


@pytest.mark.parametrize("kind", ["postprocess", "alternatives"])
@pytest.mark.parametrize("rule", ["equal_opportunity", "equalized_odds"])
def test_a_rules_own_rates_are_drawn_first_for_each_group(kind, rule):
    fields = {"models": ["logistic"]} if kind == "alternatives" else {}
    panels = report_content(example_on(kind, rule=rule, **fields)).charts[1].panels
    for panel, rate in zip(panels, RULE_RATES[rule], strict=False):
        assert panel.title.startswith(METRICS[rate].name)
        assert {row.label for row in panel.rows} == {"female", "male"}


def test_a_study_gives_each_groups_rates():
    def with_known_decisions(frame):
        right = (pl.col("sex") == "male") & (pl.col("hired") == "yes")
        return frame.with_columns(today=pl.when(right).then(pl.lit("yes")).otherwise(pl.lit("no")))

    job = example_on(
        "postprocess_study",
        with_known_decisions,
        rule="equal_opportunity",
        prediction={"column": "today", "favorable": "yes"},
        train_sizes=[0.5],
        repetitions=2,
    )
    (table,) = (each for each in report_content(job).tables if each.title == "Rates by group")
    assert table.headings[3] == "True positive rate"
    rates = [(row["Group"], row["True positive rate"].value) for row in table.rows]
    assert dict(rates[:2]) == {"female": 0, "male": 1}
    assert abs(rates[2][1] - rates[3][1]) < 0.15

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.analyses.result import Estimate
from evenhand.reports.charts import Row, Rows
from evenhand.reports.numbers import amount, change, p_value, percent, ratio
from evenhand.reports.scale import Scale


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (percent(0), "0.0%"),
        (percent(0.0001), "<0.1%"),
        (percent(0.9999), ">99.9%"),
        (percent(None), "undefined"),
        (percent(Estimate(value=0, low=0, high=0.434)), "0.0% (0.0% to 43.4%)"),
        (ratio(Estimate(value=2, low=1.2)), "2.00 (at least 1.20)"),
        (ratio(Estimate(value=1, low=1, high=1)), "1.00"),
        (ratio(0.08 / 0.1), "0.80"),
        (ratio(0.79996), "0.79996"),
        (change(-1e-17), "0.0\N{NO-BREAK SPACE}pts"),
        (change(0.0003), "+0.03\N{NO-BREAK SPACE}pts"),
        (p_value(0), "<0.001"),
        (p_value(0.0496), "0.0496"),
        (p_value(0.0504), "0.0504"),
        (amount(1234567.8), "1,234,568"),
        (amount(2.95), "2.950"),
        (amount(40.0), "40"),
    ],
)
def test_how_numbers_are_written(number, text):
    assert str(number) == text


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=4), st.integers(4, 5))
def test_an_axis_holds_its_marks_and_can_be_read(values, most_ticks):
    panel = Rows("", [Row.of("", amount(value)) for value in values], include=())
    scale = Scale.of([panel], most_ticks=most_ticks)
    assert 2 <= len(scale.ticks) <= most_ticks
    assert all(0 <= float(scale.at(value)[:-1]) <= 100 for value in values + scale.ticks)

"""A plan reads a batch as its own data was written, unless the batch's sender says otherwise."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.errors import InvalidInput
from evenhand.plans import PLAN_TYPES
from tests.plans.made_up import EVERY_TYPE, NOTATIONS, WAYS, fitted, number, row

every_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
REFUSED = "refused"


def score(way, notation, *pays, **reading):
    """The first cell's value as the plan read it: with thresholds, the score is the cell."""
    rows = [row(id=f"r{place}", pay=pay) for place, pay in enumerate(pays)]
    try:
        return number(way(fitted("thresholds", notation), rows, **reading)[0]["adjusted_score"])
    except InvalidInput:
        return REFUSED


@every_way
def test_the_marker_of_the_fit_is_missing_in_every_batch(way):
    rows = [row(pay="-999"), row(id="b", sex="M", pay="-999"), row(id="c")]
    assert [number(new["pay"]) for new in way(fitted("repair", "marked"), rows)][:2] == [-999, -999]
    assert all(20 < number(new["pay"]) < 50 for new in way(fitted("mean", "marked"), rows))
    assert way(fitted("thresholds", "marked"), rows)[0]["adjusted_decision"] in (None, "")


@every_way
def test_the_options_of_a_batch_win(way):
    assert score(way, "marked", "-999", missing=["NA", "N/A", "NaN", "null", "?"]) == -999
    assert score(way, "german", "1,234", decimal="point") == 1234
    assert score(way, "thousands", "1,234", decimal="comma") == 1.234
    assert score(way, "plain", "1.234", decimal="comma") == 1234


@every_way
@pytest.mark.parametrize(
    ("notation", "cell", "value"),
    [("plain", "1,234", REFUSED), ("german", "1,234", 1.234), ("german", "1.234", REFUSED)],
)
def test_a_cell_with_two_meanings_has_one_whatever_stands_beside_it(way, notation, cell, value):
    for others in ([], ["30.5"], ["30,5"], ["30.5"] * 70):
        assert score(way, notation, cell, *others) == value


def test_thousands_are_read_where_the_data_of_the_plan_had_them():
    for others in ([], ["30.5"], ["2,500.25"]):
        assert score(WAYS["commas"], "thousands", "1,234", *others) == 1234


@pytest.mark.parametrize("way", ["semicolons", "tabs", "job"])
def test_a_batch_may_have_the_other_mark_where_it_leaves_no_doubt(way):
    assert score(WAYS[way], "plain", "30,5") == score(WAYS[way], "german", "30.5") == 30.5
    assert score(WAYS[way], "plain", "45.000", "30,5") == REFUSED


def test_semicolons_cast_doubt_on_a_point_before_three_digits():
    assert score(WAYS["semicolons"], "plain", "45.000") == REFUSED
    assert score(WAYS["commas"], "plain", "45.000") == 45


def test_a_json_number_needs_no_notation():
    assert (
        score(WAYS["json"], "german", 1.234) == score(WAYS["json"], "german", 1.234, "NA") == 1.234
    )


@every_way
def test_dates_keep_the_order_of_the_fit(way):
    def scored(notation, *starts, **reading):
        rows = [row(id=f"r{place}", start=start) for place, start in enumerate(starts)]
        return number(way(fitted("subgroup", notation), rows, **reading)[0]["adjusted_score"])

    assert scored("german", "01/12/2023") == scored("german", "2023-12-01")
    assert scored("thousands", "01/12/2023") == scored("thousands", "2023-01-12")
    assert scored("german", "01/12/2023", date_order="month_first") == scored(
        "german", "2023-01-12"
    )
    with pytest.raises(InvalidInput, match="day-first or month-first"):
        scored("plain", "01/12/2023", "25/12/2023")


POOLS = {
    "sex": ["F", "M", " f", "X", ""],
    "pay": [
        "30",
        "31.5",
        "31,5",
        "1,234",
        "1.234",
        "3,100.50",
        "3.100,50",
        "-999",
        "",
        "NA",
        "$33",
    ],
    "years": ["4", "9", "4.0", "", "-999", "1,000"],
    "team": ["sales", "SALES", "design", "legal", ""],
    "start": ["2023-05-20", "01/02/2024", "25/02/2024", "02/25/2024", "03.04.2023", ""],
}


@st.composite
def odd_rows(draw):
    """Ordinary but for a cell or two, so that many are accepted."""
    odd = draw(st.lists(st.sampled_from(["pay", "pay", *POOLS]), max_size=2))
    return row(**{name: draw(st.sampled_from(POOLS[name])) for name in odd})


def outcome(way, plan, rows, place):
    """The cells that the plan gave one row. How a number is spelled follows the file."""
    try:
        new = way(plan, rows)[place]
    except InvalidInput:
        return REFUSED

    def value(cell):
        try:
            return number(str(cell).removeprefix("$"))
        except ValueError:
            return "" if cell is None else str(cell).lower().replace(",", ".")

    return {name: value(cell) for name, cell in new.items()}


def test_the_specs_cover_every_type_of_plan():
    assert {spec["kind"] for spec in EVERY_TYPE.values()} == set(PLAN_TYPES)


@pytest.mark.parametrize("name", EVERY_TYPE)
@settings(max_examples=25)
@given(
    notation=st.sampled_from(list(NOTATIONS)),
    way=st.sampled_from(list(WAYS)),
    one=odd_rows(),
    others=st.lists(odd_rows(), min_size=1, max_size=2),
    copies=st.sampled_from([1, 1, 70]),
)
def test_no_row_depends_on_the_others(name, notation, way, one, others, copies):
    plan, way = fitted(name, notation), WAYS[way]
    others = [other | {"id": f"other{place}"} for place, other in enumerate(others * copies)]
    alone = outcome(way, plan, [one], 0)
    together = outcome(way, plan, [*others, one], -1)
    if together != alone:
        # A batch is refused as a whole: for another row, or for marks that contradict each other.
        assert together == REFUSED
        cells = {each[name] for each in [one, *others] for name in ("pay", "years")}
        marked = [cell for cell in cells if {".", ","} & set(cell)]
        may_conflict = len(marked) > 1 and "," in "".join(marked)
        assert may_conflict or outcome(way, plan, others, 0) == REFUSED

"""What an audit's headline says of the columns that give a group away."""

import numpy as np
import polars as pl
import pytest

from tests.reports.pages import said
from tests.reports.test_audit_verdicts import audit, headline

ROWS = 2000
CLEAR = "No adverse impact under the four-fifths rule. "
random = np.random.default_rng(0)
IS_MALE, IS_BLACK, COIN = (random.random(ROWS) < 0.5 for _ in range(3))
IS_NATIVE, IS_EARLY = np.arange(ROWS) % 60 == 0, np.arange(ROWS) < 60
PEOPLE = pl.DataFrame(
    {
        "group": np.where(IS_MALE, "m", "f"),
        "race": np.where(IS_BLACK, "b", "w"),
        "origin": np.where(IS_NATIVE, "n", np.where(IS_BLACK, "b", "w")),
        "decision": np.where(np.arange(ROWS) % 7 < 5, "hired", "rejected"),
        "noise": random.random(ROWS),
        "hours": random.normal(35, 5, ROWS) + 10 * IS_MALE,
        "commute": random.normal(0, 1, ROWS) + 0.3 * IS_MALE,
        "leave": np.where(random.random(ROWS) < 0.1 + 0.8 * IS_MALE, np.nan, 3.0),
        "zip": np.where(IS_BLACK, "north", "south"),
        "land": np.where(IS_NATIVE, "reserve", np.where(COIN, "town", "city")),
        "club": np.where(IS_MALE ^ IS_BLACK, "chess", "golf"),
        "left": COIN * 1,
        "right": (COIN ^ IS_MALE) * 1,
        "job": np.where(IS_MALE, "driver", "nurse"),
        "team": np.where(IS_EARLY, "large", (np.arange(ROWS) % 200).astype(str)),
    },
    nan_to_null=True,
)


def on_proxies(*features, **spec):
    return headline(audit(PEOPLE, features=list(features), **spec)[1]).split(". ", 1)[1]


def test_a_clear_verdict_does_not_pass_for_the_absence_of_proxies():
    result, job = audit(PEOPLE, features=["noise", "hours"])
    auc = result.attributes[0].proxies.recoverability.value
    assert (result.verdict, auc) == ("clear", pytest.approx(0.92, abs=0.03))
    assert headline(job) == (
        f"{CLEAR}From the features, a model can guess group (AUC {auc:.2f}, mostly by “hours”)"
    )
    assert on_proxies("noise") == "A model was not shown to guess group from the features"


def test_blanks_can_be_the_proxy():
    result, job = audit(PEOPLE, features=["commute", "leave"])
    leave, commute = result.attributes[0].proxies.features
    assert (leave.blank_gap, commute.blank_gap) == (pytest.approx(0.8, abs=0.03), None)
    assert headline(job).endswith("mostly by “leave”)")
    assert "it shows most in “leave” and “commute”" in said(job)


def test_no_column_is_blamed_for_what_only_a_pair_tells():
    assert on_proxies("left", "right", "commute").endswith("can guess group (AUC 1.00)")


def test_a_column_that_tells_few_rows_is_not_blamed_for_all():
    row = np.arange(ROWS)
    people = PEOPLE.with_columns(
        area=np.where(IS_BLACK ^ (row % 13 == 0), "north", "south"),
        rare=pl.Series(np.where(row % 20 == 0, IS_MALE, np.nan), nan_to_null=True),
    )
    for attribute, decoy, main in (("origin", "land", "area"), ("group", "rare", "hours")):
        result, job = audit(people, features=[decoy, main], sensitive=[attribute])
        assert result.attributes[0].proxies.features[0].column == decoy
        assert headline(job).endswith(f"mostly by “{main}”)")


def test_a_group_is_not_said_to_be_told_by_the_column_of_another():
    row = np.arange(ROWS)
    is_native, is_islander = row % 10 == 0, row % 60 == 1
    people = PEOPLE.with_columns(
        origin=np.select([is_native, is_islander, IS_BLACK], ["n", "i", "b"], "w"),
        land=np.where(is_native & (row % 70 > 0), "reserve", "town"),
        isle=np.where(is_islander, "isle", "main"),
    )
    result, job = audit(people, features=["land", "isle"], sensitive=["origin"])
    proxies = result.attributes[0].proxies
    assert (proxies.features[0].column, proxies.exposed.group) == ("isle", ["n"])
    assert proxies.exposed.main_column == "land" and "isle" not in headline(job)


def test_every_attribute_that_is_told_is_named():
    told = on_proxies("zip", "hours", sensitive=["group", "race"])
    assert "race (AUC 1.00, mostly by “zip”) and group (AUC 0.9" in told
    assert "group and race together (AUC 0.8" in on_proxies("club", sensitive=["group", "race"])


def test_a_small_group_is_not_lost_in_the_mean():
    result, job = audit(PEOPLE, features=["land", "noise"], sensitive=["origin"])
    proxies = result.attributes[0].proxies
    assert proxies.recoverability.value < 0.55 and proxies.exposed.group == ["n"]
    assert "can guess who is “n” (AUC 1.00, mostly by “land”)" in headline(job)
    assert "not shown" in on_proxies("noise", sensitive=["origin"])


def test_rows_that_could_not_be_tested_are_owned_up_to():
    assert on_proxies("noise", given=["team"]).endswith("only 3.0% of the rows could be tested")
    result, job = audit(PEOPLE, features=["hours"], given=["job"])
    assert result.attributes[0].proxies.tested == 0
    assert headline(job).endswith("The features could not be tested as proxies for group")
    assert "No stratum has two groups" in said(job)


def test_people_are_not_matched_on_the_result_that_is_compared():
    is_hired = PEOPLE["noise"] < 0.3 + 0.4 * pl.Series(IS_MALE)
    unfair = PEOPLE.with_columns(decision=np.where(is_hired, "hired", "rejected"))
    plain = audit(unfair, features=["left"])[0].individual
    assert any(group.stands_out for group in plain.attributes[0].groups)
    assert audit(unfair, features=["decision", "left"])[0].individual == plain
    assert audit(unfair, features=["decision"])[0].individual is None

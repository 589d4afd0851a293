"""The parts that every study shares."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from evenhand.analyses.study import effect_of, size_in_rows, spread, summarise, whole_repetitions
from evenhand.errors import Conflict, InvalidInput
from evenhand.reports.summaries import effects_by_size


def effect(changes):
    change = spread(np.array(changes, float)[:, None], 0.95).estimate((0,), undefined="none")
    return effect_of(change, repetitions=len(changes))


def test_an_effect_is_the_paired_t_test_with_its_sign():
    rng = np.random.default_rng(0)
    for _ in range(200):
        changes = rng.normal(rng.normal(), size=rng.integers(2, 12))
        expected = "harm" if changes.mean() > 0 else "gain"
        if stats.ttest_1samp(changes, 0).pvalue > 0.05:
            expected = "neither"
        assert effect(changes) == expected
        assert effect(-changes) == {"harm": "gain", "gain": "harm"}.get(expected, expected)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([0.2], "neither"),
        ([0.2] * 5, "neither"),
        ([0.2] * 6, "harm"),
        ([-0.2] * 6, "gain"),
        ([1e-17] * 9, "neither"),
        ([np.nan] * 9, "neither"),
    ],
)
def test_a_change_without_spread_gets_the_sign_test(changes, expected):
    assert effect(changes) == expected


@pytest.mark.parametrize(
    ("effects", "words"),
    [
        ("harm harm neither", "does harm at 25 and 50 rows"),
        ("harm gain gain", "does harm at 25 rows, and helps from 50"),
        ("gain neither gain", "helps at 25 and 100 rows"),
        ("gain gain harm", "does harm at 100 rows, and helps at 25 and 50"),
        ("neither neither neither", None),
    ],
)
def test_harm_leads_at_whatever_size(effects, words):
    assert effects_by_size(dict(zip((25, 50, 100), effects.split(), strict=True)), "rows") == words


def test_sizes():
    assert [size_in_rows(size, 200, field="f", least=20) for size in (0.01, 0.5, 7)] == [20, 100, 7]
    with pytest.raises(InvalidInput, match="`f` has 190, which leaves under 20 of the 200"):
        size_in_rows(190, 200, field="f", spare=20)


def test_a_preview_has_whole_repetitions_only():
    pieces = [SimpleNamespace(repetition=number) for number in (2, 0, 1, 2, 0)]
    assert [[p.repetition for p in each] for each in whole_repetitions(pieces, 2)] == [
        [0, 0],
        [2, 2],
    ]
    with pytest.raises(Conflict):
        whole_repetitions(pieces, 3)


def test_summaries_pair_by_repetition():
    values = np.array([[1, 2], [2, np.nan], [4, 7]])
    found = summarise(
        values,
        values[:, :1],
        0.95,
        is_baseline=lambda at: at == (0,),
        why_undefined=lambda at, defined: f"{defined} only",
    )
    assert (found[0,].median, found[0,].shift.high, found[0,].reason) == (2, 0, None)
    assert (found[1,].mean, found[1,].shift.value, found[1,].reason) == (4.5, 2, "2 only")

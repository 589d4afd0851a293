from itertools import product

import numpy as np
import polars as pl
import pytest

from evenhand.analyses.kind import Task, run_locally
from evenhand.analyses.repair_study import KIND
from evenhand.analyses.repair_study.result import Change, recoverability_effect
from evenhand.analyses.result import Estimate
from evenhand.errors import Conflict, InvalidInput
from evenhand.reports.content import report_content
from evenhand.tables import Table
from tests.repair.made_up import in_groups, mixed
from tests.reports.jobs import finished

SPEC = {"sensitive": ["group"], "features": ["x"], "repetitions": 3}


def test_more_research_rows_repair_the_archive_better(outputs):
    spec = SPEC | {"features": ["x", "count"], "research_sizes": [30, 0.4]}
    result = run_locally(KIND, spec, Table(mixed(2_500, seed=0)), outputs)
    few, many = result.cells
    assert (few.research_size, many.research_size, many.supports) == (30, 1_000, None)
    assert many.archive.recoverability.after.value < few.archive.recoverability.after.value
    assert many.helps
    assert result.smallest_helpful_size == (30 if few.helps else 1_000)
    runs = outputs.datasets[result.runs].table.frame()
    assert len(runs) == 6
    after = runs.filter(research_size=1_000)["archive.x.kld.after"].mean()
    assert many.archive.features[0].kld.after.value == pytest.approx(after)


def test_supports_are_compared_on_the_same_splits(outputs):
    spec = SPEC | {"research_sizes": [500], "supports": [4, 60], "repetitions": 2}
    result = run_locally(KIND, spec, Table(mixed(1_500, seed=0)), outputs)
    coarse, fine = (cell.archive.features[0] for cell in result.cells)
    assert coarse.kld.before == fine.kld.before
    assert coarse.damage.value > fine.damage.value
    assert [timing.supports for timing in result.timings] == [4, 60]


def test_no_size_helps_groups_that_are_alike(outputs):
    a, b = np.random.default_rng(0).normal(size=(2, 600))
    spec = SPEC | {"research_sizes": [100]}
    result = run_locally(KIND, spec, Table(in_groups(a=a, b=b)), outputs)
    assert result.smallest_helpful_size is None
    assert result.reason


def test_a_preview_covers_the_finished_repetitions(outputs):
    table = Table(mixed(300, seed=0))
    spec = KIND.parse({"kind": KIND.name, "dataset": "", **SPEC, "research_sizes": [50, 100]})
    task = Task(spec, table, outputs)
    parts = KIND.read_parts([KIND.run(task, unit) for unit in KIND.split(spec, table.profile)[:3]])
    assert KIND.units.preview(task, parts).repetitions == 1
    with pytest.raises(Conflict):
        KIND.units.preview(task, parts[:1])


def test_a_research_size_that_leaves_no_archive_is_refused(outputs):
    with pytest.raises(InvalidInput, match="has 300, which leaves under 20 of the 300"):
        run_locally(KIND, SPEC | {"research_sizes": [300]}, Table(mixed(300, seed=0)), outputs)


def test_harm_to_german_credit_is_called_harm(public_data):
    spec = {
        "kind": "repair_study",
        "sensitive": [{"column": "age", "cuts": [25]}],
        "features": ["duration", "credit-amount"],
        "research_sizes": [25, 50, 100],
        "repetitions": 6,
    }
    german = pl.read_csv(public_data / "data/german.csv")
    shrunk = finished(spec, german)
    assert {cell["effect"] for cell in shrunk.result["cells"]} == {"neither"}
    assert shrunk.result["cells"][0]["splits_unchanged"] == 6
    assert "so the plan changed nothing" in report_content(shrunk).finding[1]

    job = finished(spec | {"smoothing": 0.5}, german)
    rises = [c["archive"]["recoverability"]["difference"]["low"] > 0 for c in job.result["cells"]]
    assert rises[0]
    assert [cell["effect"] == "harm" for cell in job.result["cells"]] == rises
    found = report_content(job)
    assert found.headline.startswith("The repair does harm at 25")
    assert "harm beyond the luck" in found.finding[1]
    assert "noise" not in " ".join([*found.finding, job.result["reason"]])

    del job.result["version"]
    for cell in job.result["cells"]:
        del cell["effect"], cell["splits_worse"], cell["splits_worse_for_some"]
    assert report_content(job).headline == found.headline


@pytest.fixture(scope="module")
def grids():
    spec = SPEC | {"kind": "repair_study", "research_sizes": [30, 60], "supports": [4, 9]}
    return finished(spec | {"repetitions": 2}, mixed(200, seed=0))


def test_any_harm_is_in_the_headline_and_no_gain_is_made_up(grids):
    job = grids.model_copy(deep=True)
    for effects in product(("gain", "harm", "neither"), repeat=4):
        for cell, effect in zip(job.result["cells"], effects, strict=True):
            cell |= {"effect": effect, "helps": effect == "gain"}
        found = report_content(job)
        for effect, words in (("harm", "does harm"), ("gain", "helps")):
            assert (words in found.headline) == (effect in effects), effects
            assert (f"{effect} beyond" in " ".join(found.finding)) == (effect in effects), effects
        assert ("helps from" in found.headline) == ("gain" in effects[:2] and "gain" in effects[2:])


def test_a_small_gain_is_not_taken_for_a_hidden_group():
    rng = np.random.default_rng(0)
    frame = in_groups(a=rng.normal(0, 1, 600), b=rng.normal(2, 1, 600))
    spec = SPEC | {"kind": "repair_study", "research_sizes": [300], "strength": 0.4}
    assert report_content(finished(spec, frame)).headline == (
        "The repair helps at 300 research rows, but the group can still be told"
    )


@pytest.mark.parametrize(
    ("before", "after", "effect"),
    [(0.46, 0.5, "neither"), (0.5, 0.46, "neither"), (0.49, 0.54, "harm"), (0.54, 0.49, "gain")],
)
def test_a_change_at_the_level_of_guessing_is_no_effect(before, after, effect):
    def around(value):
        return Estimate(value=value, low=value - 0.01, high=value + 0.01)

    change = Change(before=around(before), after=around(after), difference=around(after - before))
    assert recoverability_effect(change, 10) == effect


def test_a_mean_gain_does_not_hide_harm_in_one_stratum():
    rng = np.random.default_rng(0)
    shifted = in_groups(a=rng.normal(0, 1, 2_000), b=rng.normal(2, 1, 2_000))
    fair = in_groups(a=rng.normal(0, 1, 200), b=rng.normal(0, 1, 200))
    frame = pl.concat([shifted.with_columns(site=1), fair.with_columns(site=2)])
    spec = SPEC | {"kind": "repair_study", "given": ["site"], "research_sizes": [200, 2_000]}
    assert "easier to tell" not in report_content(finished(spec, frame)).headline
    headline = report_content(finished(spec | {"smoothing": 0}, frame)).headline
    assert "helps from 200" in headline
    assert headline.endswith("rows it makes some groups easier to tell")

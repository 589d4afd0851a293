import numpy as np
import pytest

from evenhand.analyses.kind import Task, run_locally
from evenhand.analyses.repair_study import KIND
from evenhand.errors import Conflict, InvalidInput
from evenhand.tables import Table
from tests.repair.made_up import in_groups, mixed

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
    with pytest.raises(InvalidInput, match="asks for 300 of 300 rows"):
        run_locally(KIND, SPEC | {"research_sizes": [300]}, Table(mixed(300, seed=0)), outputs)

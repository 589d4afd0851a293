"""What a repetition shares, what it keeps apart, and how it is cut into units."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from evenhand.analyses.missingness_study import KIND, fitting, training, trial
from evenhand.analyses.missingness_study.units import Unit, scenarios
from evenhand.errors import Conflict
from tests.study.small import APPLICANTS, EVERYTHING, first_repetition, replacing, study, task_of

pytestmark = pytest.mark.slow


def fitted(task, monkeypatch, *, probes):
    """Each trial's completed training rows, tuned settings and first few decisions."""
    seen, prepare, tune = [], training.CrossValidation.of, fitting.tune

    def watch_rows(values, *arguments, **options):
        seen.append(values.tolist())
        return prepare(values, *arguments, **options)

    def watch_tune(scores, *arguments, **options):
        tuned = tune(scores, *arguments, **options)
        seen.append((scores.held_out.tolist(), tuned.setting, tuned.decisions[:probes].tolist()))
        return tuned

    with monkeypatch.context() as patch:
        patch.setattr(training, "CrossValidation", SimpleNamespace(of=watch_rows))
        patch.setattr(fitting, "tune", watch_tune)
        part = trial.run(task, Unit(repetition=0, scenarios=range(len(scenarios(task.spec)))))
    return seen, part


@pytest.mark.parametrize(
    "options",
    [
        {"mechanisms": ["mnar"]},
        {"mechanisms": ["mar"], "columns": {"related_to": "both"}, "svm": {"exact_rows": 0}},
    ],
)
def test_changing_test_rows_changes_neither_imputer_nor_model(outputs, monkeypatch, options):
    options = EVERYTHING | options
    task = task_of(outputs, **options)
    test = first_repetition(task).test
    changed = replacing(test[30:], [*task.spec.inputs, "hired"])
    seen, part = fitted(task, monkeypatch, probes=30)
    seen_after, part_after = fitted(task_of(outputs, changed, **options), monkeypatch, probes=30)
    assert len(seen) == 7 * 4 + 8
    assert seen == seen_after
    assert part.trials[0].runs[0].counts != part_after.trials[0].runs[0].counts


def test_models_never_see_the_group_and_imputers_never_the_outcome(outputs, monkeypatch):
    options = {"mechanisms": ["mcar"], "treatments": ["regression", "knn"]}
    everyone = np.arange(APPLICANTS.height)
    seen, regrouped, relabelled = (
        fitted(task_of(outputs, replacing(everyone, columns), **options), monkeypatch, probes=100)[
            0
        ]
        for columns in ([], ["sex"], ["hired"])
    )
    # The record alternates between training rows and fits, and begins with the baseline.
    assert seen[:2] == regrouped[:2]
    assert seen[2] != regrouped[2]
    assert seen[0::2] == relabelled[0::2]


def test_treatments_share_holes_and_a_larger_proportion_keeps_them(outputs):
    _, runs = study(outputs, proportions=[0.2, 0.6])
    holed = runs.drop_nulls("mechanism")
    rates = holed.group_by("repetition", "mechanism", "proportion").agg("missing_rate")
    assert rates["missing_rate"].list.n_unique().to_list() == [1] * 12
    kept = holed.filter(treatment="listwise").group_by("proportion").agg(pl.mean("training_rows"))
    assert kept.sort("proportion")["training_rows"].to_list() == pytest.approx([160, 80], abs=8)

    repetition = first_repetition(task_of(outputs))
    few, many = (repetition.holes("mnar", proportion).mask for proportion in (0.2, 0.6))
    assert (few <= many).all()
    assert (len(repetition.train), len(repetition.test)) == (200, 100)
    assert sorted([*repetition.train, *repetition.test]) == list(range(300))


def test_a_cell_does_not_depend_on_the_other_cells_asked_for(outputs):
    options = EVERYTHING | {"repetitions": 1}
    wide, _ = study(outputs, **options | {"treatments": ["mode", "regression"]})
    narrow, _ = study(
        outputs,
        **options | {"mechanisms": ["mnar"], "treatments": ["regression"], "models": ["forest"]},
    )
    assert len(narrow.cells) == 3
    assert all(cell in wide.cells for cell in narrow.cells)
    assert study(outputs, seed=1)[0].cells != study(outputs)[0].cells


def test_neither_the_cut_into_units_nor_their_order_changes_the_result(outputs):
    task = task_of(outputs)
    singles = [Unit(repetition=r, scenarios=[s]) for r in (1, 0) for s in reversed(range(7))]
    result = KIND.combine(task, [trial.run(task, unit) for unit in singles])
    expected, runs = study(outputs)
    assert result.model_dump(exclude={"runs"}) == expected.model_dump(exclude={"runs"})
    assert outputs.datasets[result.runs].table.frame().equals(runs)


def test_a_large_table_gets_a_unit_for_each_training_set(outputs):
    task = task_of(outputs, models=EVERYTHING["models"])
    for rows, units_each in [(300, 1), (100_000, 7)]:
        units = KIND.units.split(task.spec, task.table.profile.model_copy(update={"rows": rows}))
        assert len(units) == 2 * units_each
        trials = sorted((unit.repetition, s) for unit in units for s in unit.scenarios)
        assert trials == [(r, s) for r in range(2) for s in range(7)]


def test_a_preview_is_the_study_of_the_whole_repetitions_so_far(outputs):
    task = task_of(outputs, repetitions=5)
    begun = trial.run(task, Unit(repetition=2, scenarios=[0, 1]))
    with pytest.raises(Conflict, match="No repetition has finished"):
        KIND.units.preview(task, [begun])
    done = [trial.run(task, Unit(repetition=r, scenarios=range(7))) for r in range(2)]
    preview = KIND.units.preview(task, [*done, begun])
    assert (preview.repetitions, preview.runs, outputs.datasets) == (2, None, {})
    assert "This is a preview of 2 of 5 repetitions." in preview.notes
    assert preview.cells == study(outputs)[0].cells


@pytest.mark.parametrize(
    ("related_to", "expected"), [("sensitive", "height"), ("outcome", "merit"), ("both", "mix")]
)
def test_related_columns_are_chosen_by_importance(outputs, related_to, expected):
    male, hired = (
        (APPLICANTS["sex"] == "male").to_numpy(),
        (APPLICANTS["hired"] == "yes").to_numpy(),
    )
    noise = np.random.default_rng(0).normal(0, 0.15, (4, APPLICANTS.height))
    columns = {"noise": 0, "height": male, "merit": hired, "mix": (1.0 * male + hired) / 2}
    frame = APPLICANTS.with_columns(
        **{n: v + e for (n, v), e in zip(columns.items(), noise, strict=True)}
    )
    wanted = {"related_to": related_to, "count": 1}
    result, runs = study(outputs, frame, features=["degree", *columns], columns=wanted)
    assert runs["columns"].drop_nulls().unique().to_list() == [expected]
    assert [entry.column for entry in result.distributions] == [expected]
    assert any(f"{expected!r} in 2" in note for note in result.notes)


def test_patterns_may_be_driven_by_another_feature(outputs):
    patterns = [{"columns": ["experience"], "weights": {"age": 1}}]
    options = {"columns": ["experience"], "patterns": patterns, "mechanisms": ["mar"]}
    task = task_of(outputs, sensitive=["sex"], shape="left", **options)
    holes = first_repetition(task).holes("mar", 0.5).mask.any(axis=1)
    age = APPLICANTS["age"].to_numpy()
    assert age[holes].mean() < age[~holes].mean() - 4

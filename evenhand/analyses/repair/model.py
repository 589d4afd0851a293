"""The evidence of a repair with `outcome`: a model of it, trained without and with the repair."""

import numpy as np

from evenhand.analyses.repair.research import fresh_keys
from evenhand.analyses.repair.result import ModelEvidence, ModelFigures
from evenhand.methods.arrays import Floats
from evenhand.methods.evidence.retraining import performance, retrained_scores
from evenhand.methods.splits import sample_rows
from evenhand.plans.repair import EncodedRows, RepairPlan
from evenhand.plans.sample import evidence_rows


def measure_model(
    trial: RepairPlan, fitted: EncodedRows, unseen: EncodedRows, repaired: list[Floats]
) -> ModelEvidence | None:
    """Trained on the rows that `trial` was `fitted` to. None if either set lacks an outcome."""
    assert fitted.outcome is not None and unseen.outcome is not None
    known, seed = np.flatnonzero(fitted.outcome >= 0), trial.seed
    most = evidence_rows(len(trial.features))
    training = fitted.take(known[sample_rows(len(known), most, np.random.default_rng(seed))])
    if not (training.has_both_outcomes and unseen.has_both_outcomes):
        return None
    judged, categorical = unseen.outcome >= 0, [bool(f.levels) for f in trial.features]

    def scores(columns: list[Floats], *batches: list[Floats]) -> list[Floats]:
        tables = [np.column_stack(batch) for batch in batches]
        favorable = np.asarray(training.outcome == 1)
        return retrained_scores(
            np.column_stack(columns), favorable, tables, categorical=categorical
        )

    def figures(found: Floats) -> ModelFigures:
        favorable = np.asarray(unseen.outcome == 1)[judged]
        return ModelFigures(
            **performance(found[judged], favorable, unseen.groups[judged])._asdict()
        )

    (before,) = scores(training.columns, unseen.columns)
    after, again = scores(
        trial.apply(training, fresh_keys(training, seed + 1)).columns,
        repaired,
        trial.apply(unseen, fresh_keys(unseen, seed + 2)).columns,
    )
    redrawn = np.mean((after > 0) != (again > 0))
    return ModelEvidence(before=figures(before), after=figures(after), redrawn=redrawn)

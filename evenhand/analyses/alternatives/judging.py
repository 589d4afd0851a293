"""The baseline and the chosen model on the held-out rows, as the kind `compare` judges them."""

import numpy as np
import polars as pl

from evenhand.analyses import compare
from evenhand.analyses.alternatives.result import GroupChange, Judged, Point
from evenhand.analyses.alternatives.sample import Sample
from evenhand.analyses.compare.result import ModelResult
from evenhand.analyses.kind import run_locally
from evenhand.analyses.outputs import Outputs
from evenhand.methods.arrays import Flags
from evenhand.tables import Table


class Judgement:
    """Of two models' decisions for the held-out rows."""

    def __init__(self, sample: Sample, before: Flags, after: Flags, outputs: Outputs) -> None:
        self._sample, self._before, self._after = sample, before, after
        self._groups = groups = sample.groups[sample.held_out]
        flags = {"outcome": sample.outcome[sample.held_out], "before": before, "after": after}
        compared = pl.Series(np.where(np.isin(groups, sample.rates.groups), groups, np.nan))
        frame = pl.DataFrame(flags).cast(pl.Int8).with_columns(group=compared.fill_nan(None))
        labels = {name: {"column": name, "favorable_above": 0.5} for name in flags}
        spec = {
            "sensitive": [{"column": "group", "unknown": []}],
            "outcome": labels.pop("outcome"),
            "models": [{"name": name, "prediction": label} for name, label in labels.items()],
            "confidence": sample.spec.confidence,
        }
        if sample.persons is not None:
            frame = frame.with_columns(person=sample.persons[sample.held_out])
            spec["id_column"] = "person"
        table = Table(frame, refuses_markers=False)
        self._models: list[ModelResult] = run_locally(compare.KIND, spec, table, outputs).models

    def of(self, place: int, point: Point) -> Judged:
        """0 is the baseline, and 1 the other."""
        model = self._models[place]
        return Judged(
            search=point,
            accuracy=model.metrics["accuracy"],
            gap=model.metrics[self._sample.spec.rule],
            selection_rate=model.metrics["selection_rate"],
            gaps=model.attributes[0].gaps,
        )

    def groups(self) -> list[GroupChange]:
        labels = self._sample.rows.groups.labels
        before, after = (
            {int(float(str(each.group[0]))): each.metrics for each in model.attributes[0].groups}
            for model in self._models
        )
        cells = 4 * self._groups.astype(np.intp) + 2 * self._before + self._after
        counts = np.bincount(cells, minlength=4 * len(labels)).reshape(-1, 4).tolist()
        return [
            GroupChange(
                group=label,
                count=sum(own),
                gained=own[1],
                lost=own[2],
                before=before.get(code),
                after=after.get(code),
            )
            for code, (label, own) in enumerate(zip(labels, counts, strict=True))
        ]

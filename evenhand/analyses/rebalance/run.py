"""Reweigh or massage the labels, and write the new dataset."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.analyses.kind import Task
from evenhand.analyses.outputs import unchanged
from evenhand.analyses.postprocess.spec import MEND_GROUPS, require_few_coefficients
from evenhand.analyses.rebalance.result import RebalancedGroup, RebalanceResult, Weights
from evenhand.analyses.rebalance.spec import RebalanceSpec
from evenhand.analyses.rows import UsableRows, usable_rows
from evenhand.errors import InvalidInput, listing
from evenhand.methods.arrays import Flags, Floats, require_moderate
from evenhand.methods.learners.logistic import fit_log_odds
from evenhand.methods.metrics.intervals import effective_size
from evenhand.methods.metrics.scores import auc
from evenhand.methods.mitigation.rebalancing import label_counts, massage, reweigh
from evenhand.tables import Table, describe_group
from evenhand.words import counted

_HEAVY = 10


class _Rebalanced(NamedTuple):
    column: pl.Series
    """For every row that `where` keeps, used or not."""
    counts: NDArray[np.intp]
    """(groups, 2), of the new labels."""
    weights: Floats
    """(groups, 2)."""
    notes: list[str]


def rebalance(task: Task[RebalanceSpec]) -> RebalanceResult:
    spec = task.spec
    rows = usable_rows(task.table, spec.sensitive, required={"outcome": spec.outcome})
    table, groups, favorable = rows.table, rows.groups, rows["outcome"] == 1
    counts = label_counts(groups.codes, favorable, groups=len(groups.labels))
    if len(counts) == 1 or not counts.sum(axis=0).all():
        raise InvalidInput(
            "Rebalancing needs two groups and both outcomes among the rows that are used. Check "
            "`sensitive`, `outcome` and `where`."
        )
    method = _reweigh if spec.method == "reweigh" else _massage
    new = method(task, rows, counts)

    weighted = new.counts * new.weights
    before, after = counts[:, 1] / groups.counts, weighted[:, 1] / weighted.sum(axis=1)
    changes = new.counts[:, 1] - counts[:, 1]
    return RebalanceResult(
        rows=table.rows,
        notes=new.notes,
        dataset=task.outputs.rows(
            _with_column(task.table, new.column),
            name="reweighed" if spec.method == "reweigh" else "massaged",
            notation=table.notation,
            known=unchanged(task.table, [new.column.name]),
        ),
        method=spec.method,
        reference=groups.labels[groups.reference],
        groups=[
            RebalancedGroup(
                group=label,
                count=int(groups.counts[code]),
                rate_before=before[code],
                rate_after=after[code],
                weights=Weights(unfavorable=new.weights[code, 0], favorable=new.weights[code, 1])
                if spec.method == "reweigh"
                else None,
                promoted=max(int(changes[code]), 0),
                demoted=max(-int(changes[code]), 0),
            )
            for code, label in enumerate(groups.labels)
        ],
        gap_before=np.ptp(before),
        gap_after=np.ptp(after),
        changed=int(np.abs(changes).sum()),
        effective_rows=float(effective_size(weighted.sum(), (weighted * new.weights).sum())),
    )


def _reweigh(task: Task[RebalanceSpec], rows: UsableRows, counts: NDArray[np.intp]) -> _Rebalanced:
    groups = rows.groups
    if len(lacking := np.flatnonzero(~counts.all(axis=1))):
        raise InvalidInput(
            f"The group {listing(describe_group(groups.labels[code]) for code in lacking)} has "
            f"only one outcome, so no weights can give it the overall rate. {MEND_GROUPS}"
        )
    weights = reweigh(counts)
    by_row = np.ones(task.table.height)
    by_row[rows.kept] = weights[groups.codes, rows["outcome"]]
    column = pl.Series(task.spec.weight_column, by_row)
    notes = []
    if not rows.kept.all():
        notes.append("Rows with no group or no outcome stay in the dataset with the weight 1.")
    if weights.max() > _HEAVY:
        notes.append(
            f"A few rows carry weights of up to {weights.max():.0f}, and will sway a model."
        )
    return _Rebalanced(column, counts, weights, notes)


def _massage(task: Task[RebalanceSpec], rows: UsableRows, counts: NDArray[np.intp]) -> _Rebalanced:
    groups, favorable, random = rows.groups, rows["outcome"] == 1, task.random()
    privileged, scores = groups.privileged, _signed_scores(task.spec, rows.table, favorable, random)
    draws = random.random(len(scores))
    massaged = massage(groups.codes, favorable, scores, draws, groups=len(counts))
    new_counts = label_counts(groups.codes, massaged, groups=len(counts))

    # A changed row copies the commonest cell of its new side, which keeps the column's own type.
    cells, places = task.table.cells(task.spec.outcome.column), np.flatnonzero(rows.kept)
    source = np.arange(len(cells))
    for side in (True, False):
        theirs = places[favorable == side]
        spellings = cells.gather(theirs)
        commonest = theirs[spellings.eq_missing(spellings.mode().sort()[0]).arg_true()[0]]
        source[places[(massaged == side) & (favorable != side)]] = commonest

    notes = ["Train on the new labels, but judge a model on the true ones."]
    if new_counts[privileged, 1] > counts[privileged, 1]:
        notes.append(
            f"The reference group {describe_group(groups.labels[privileged])!r} is below the "
            "overall rate, so its labels were promoted and not demoted."
        )
    if not rows.kept.all():
        notes.append("Rows with no group or no outcome stay in the dataset unchanged.")
    if unranked := int(np.count_nonzero(np.isnan(scores))):
        notes.append(
            f"For lack of a feature or a score, {counted(unranked, 'row')} could not be ranked. "
            "Such rows count towards their group's rate, and keep their labels."
        )
    return _Rebalanced(cells.gather(source), new_counts, np.ones(counts.shape), notes)


def _signed_scores(
    spec: RebalanceSpec, table: Table, favorable: Flags, random: np.random.Generator
) -> Floats:
    """(n,), where more is better. NaN for a row that cannot be ranked."""
    rows = usable_rows(
        table, required={"score": spec.score}, features=spec.features, categorical=spec.categorical
    )
    scores, favorable = np.full(table.height, np.nan), favorable[rows.kept]
    if favorable.all() or not favorable.any():
        raise InvalidInput("The rows that can be ranked have only one outcome, so no boundary.")
    if spec.score:
        scores[rows.kept] = signed = rows["score"] * spec.score.sign
        everyone = np.zeros(len(signed), np.int8)
        area = auc(everyone, signed, favorable, groups=1, weight=None, confidence=spec.confidence)
        if area.high[0] < 0.5:
            raise InvalidInput(
                f"Favorable outcomes lie at the other end of {spec.score.column!r} from "
                f"{spec.score.favorable!r}, so massaging would change the clearest cases and not "
                "the borderline ones. Check `favorable` in `score` and in `outcome`."
            )
        return scores
    values, levels = rows.matrix(), [feature.levels for feature in rows.features]
    require_few_coefficients(sum(max(count, 1) for count in levels), None)
    for feature, column in zip(rows.features, values.T, strict=True):
        require_moderate(feature.column, column.min(), column.max())
    scores[rows.kept] = fit_log_odds(values, levels, favorable, random)(values)
    return scores


def _with_column(table: Table, column: pl.Series) -> Iterator[pl.DataFrame]:
    start = 0
    for batch in table.batches():
        yield batch.frame().with_columns(column.slice(start, batch.height))
        start += batch.height

"""Count the holes by group, test them, and see what listwise deletion would do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.features import describe_features
from evenhand.analyses.kind import Task
from evenhand.analyses.missingness_audit.rates import group_rates, missing_rates, tally
from evenhand.analyses.missingness_audit.result import (
    ColumnMissing,
    GroupShare,
    HolePattern,
    LittleResult,
    MissingnessAuditResult,
    OutcomeRates,
)
from evenhand.analyses.missingness_audit.spec import MissingnessAuditSpec
from evenhand.errors import listing
from evenhand.methods.missing.little import UntestableError, little_test
from evenhand.methods.missing.patterns import find_patterns
from evenhand.plans.features import read_matrix
from evenhand.tables import MISSING, Groups, Table, describe_group, read_groups

_PATTERNS_SHOWN = 30
_CELLS_TESTED = 1_500_000
_FEW_HOLES = 20


def audit_missingness(task: Task[MissingnessAuditSpec]) -> MissingnessAuditResult:
    spec = task.spec
    unknown = read_groups(task.table, spec.sensitive).codes == MISSING
    table = task.table.without(unknown, "unknown group")
    groups = read_groups(table, spec.sensitive)
    audited = spec.audited(table.profile)
    suspects = (name for name in audited if table.describe(name).missing)
    holes = {name: lacking for name in suspects if (lacking := table.is_missing(name)).any()}
    mask = np.array(list(holes.values()), dtype=np.bool_).reshape(-1, table.height).T
    incomplete = np.asarray(mask.any(axis=1))

    # With one holed column, its test and that of the incomplete rows are the same test.
    sets = [incomplete, *holes.values()] if len(holes) > 1 else [incomplete]
    rates = missing_rates(groups, np.array([tally(groups, rows) for rows in sets]), spec.confidence)
    labels = spec.outcome.read(table) if spec.outcome else None
    patterns, pattern_count = _patterns(groups, list(holes), mask)
    result = MissingnessAuditResult(
        rows=table.rows,
        reference=groups.labels[groups.reference],
        incomplete=rates[0],
        columns=[
            ColumnMissing(column=name, **dict(rate))
            for name, rate in zip(holes, rates[-len(holes) :], strict=False)
        ],
        complete_columns=[name for name in audited if name not in holes],
        patterns=patterns,
        pattern_count=pattern_count,
        little=_little(task, table, groups, labels, holes),
        outcome=[] if labels is None else _outcome(groups, labels, incomplete, spec.confidence),
        shares=_shares(groups, tally(groups, ~incomplete)),
    )
    result.notes = _notes(result, int(unknown.sum()), labels)
    return result


def _patterns(
    groups: Groups, names: list[str], mask: NDArray[np.bool_]
) -> tuple[list[HolePattern], int]:
    if not names:
        counts = groups.counts.tolist()
        return [HolePattern(columns=[], count=len(mask), share=1, group_counts=counts)], 1
    found = find_patterns(mask)
    counts = found.counts
    return [
        HolePattern(
            columns=[names[at] for at in np.flatnonzero(found.masks[pattern])],
            count=counts[pattern],
            share=counts[pattern] / len(mask),
            group_counts=tally(groups, found.rows(pattern)).astype(int).tolist(),
        )
        for pattern in np.argsort(-counts, kind="stable")[:_PATTERNS_SHOWN]
    ], len(counts)


def _little(
    task: Task[MissingnessAuditSpec],
    table: Table,
    groups: Groups,
    labels: NDArray[np.int8] | None,
    holes: dict[str, NDArray[np.bool_]],
) -> LittleResult:
    """Holes that depend on the group or the outcome are not random, so both are compared too."""
    spec = task.spec
    if not holes:
        return LittleResult(reason="No feature has a missing value.")
    most = _CELLS_TESTED // (len(spec.audited(table.profile)) + 2)
    sampled = task.random(0).permutation(table.height) < most
    sample = table.without(~sampled, "not sampled")
    present = [name for name in spec.compared(table.profile) if not sample.is_missing(name).all()]
    features = describe_features(sample, present, spec.categorical)
    names = [*present, " / ".join(groups.columns)]
    columns: list[NDArray[Any]] = [read_matrix(sample, features), groups.codes[sampled]]
    levels = [*(feature.levels for feature in features), len(groups.labels)]
    if spec.outcome and labels is not None and (labels != MISSING).all():
        names.append(spec.outcome.column)
        columns.append(labels[sampled])
        levels.append(2)
    # A column with no mean, such as free text, still tells the patterns apart.
    blanks = [np.where(holes[name][sampled], np.nan, 0) for name in holes if name not in present]
    try:
        test = little_test(np.column_stack(columns + blanks), levels + [0] * len(blanks))
    except UntestableError as error:
        return LittleResult(reason=str(error))
    return LittleResult(
        statistic=test.statistic,
        degrees_of_freedom=test.degrees_of_freedom,
        p_value=test.p_value,
        rejected=test.p_value < 1 - spec.confidence,
        rows=sample.height,
        columns=[names[at] for at in test.columns],
        ranked=[names[at] for at in test.ranked],
    )


def _outcome(
    groups: Groups, labels: NDArray[np.int8], incomplete: NDArray[np.bool_], confidence: float
) -> list[OutcomeRates]:
    def rates(rows: NDArray[np.bool_]) -> dict[str, Any]:
        hits, totals = tally(groups, rows & (labels == 1)), tally(groups, rows)
        return {"count": int(rows.sum()), "groups": group_rates(groups, hits, totals, confidence)}

    known = labels != MISSING
    return [
        OutcomeRates(subset="all", **rates(known)),
        OutcomeRates(subset="complete", **rates(known & ~incomplete)),
        OutcomeRates(subset="incomplete", **rates(known & incomplete)),
    ]


def _shares(groups: Groups, complete: NDArray[np.float64]) -> list[GroupShare]:
    left = complete.sum()
    return [
        GroupShare(
            group=label,
            count=count,
            complete=int(kept),
            before=count / groups.counts.sum(),
            after=kept / left if left else None,
            reason=None if left else "No row is complete.",
        )
        for label, count, kept in zip(groups.labels, groups.counts, complete, strict=True)
    ]


def _notes(
    result: MissingnessAuditResult, unknown: int, labels: NDArray[np.int8] | None
) -> list[str]:
    notes = []
    if unknown:
        notes.append(f"Rows that lack the sensitive attribute itself are left out: {unknown:,}.")
    if labels is not None and (unlabelled := int((labels == MISSING).sum())):
        notes.append(
            f"Rows with no outcome count in the missing rates only: {unlabelled:,}. "
            "Little's test does not compare the outcome."
        )
    if lost := [describe_group(share.group) for share in result.shares if not share.complete]:
        notes.append(f"Dropping the incomplete rows would remove all of {listing(lost)}.")
    if result.little.rejected is False:
        notes.append(
            "Little's test found nothing against purely random holes. That is no proof of them: "
            "the test cannot see holes that depend only on the lost values."
        )
    if result.little.p_value is not None and result.incomplete.missing < _FEW_HOLES:
        notes.append("With so few incomplete rows, the p-value of Little's test is rough.")
    return notes

"""Rows that are blank at a later stage of a funnel.

Only those who passed can be blank later, so to leave them out lowers an end-to-end rate. The
product of the stages' rates has no such bias, and an audit is refused where the two disagree.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.audit.result import AttributeAudit, AuditResult
from evenhand.analyses.audit.sample import read_sample
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.errors import InvalidInput
from evenhand.methods.arrays import Floats
from evenhand.methods.metrics.counts import divide
from evenhand.methods.metrics.impact import FOUR_FIFTHS
from evenhand.tables import MISSING, Group, Groups, Table, describe_group
from evenhand.tables.groups import group_key
from evenhand.tables.probabilities import certain

# Blanks that leave this much of a ratio are not what made a finding.
INTACT = 0.95


class Pair(NamedTuple):
    group: Group
    against: Group
    stratum: Group | None = None
    within: bool = False
    """Whether it is compared within strata: the one `stratum`, or else all of them pooled."""
    checked: bool = False
    """Whether a check rests on it, whose limit may lie anywhere."""


def require_findings_without_blanks(
    spec: AuditSpec, table: Table, stages: list[NDArray[np.int8]], result: AuditResult
) -> None:
    """From the end-to-end spec, and each stage's labels (n,), MISSING where it is not reached."""
    if not any(stage.rows.excluded.get("missing prediction") for stage in result.stages[1:]):
        return
    sample = read_sample(spec, table)
    people = sample.everyone
    kept = np.isin(table.row_numbers, people.table.row_numbers)
    labels = np.array([stage[kept] for stage in stages])
    weight = np.ones(people.table.height) if people.count is None else people.count
    if spec.weight:
        weight = weight * np.nan_to_num(people.table.numbers(spec.weight))
    # The attributes as the audit settled them, so that the groups are the result's.
    strata = None
    if spec.given:
        given = sample.groups(spec.given, unknown_as_group=True).attributes
        strata = people.groups(given, unknown_as_group=True)
    for selection, attribute in zip(spec.selections, result.attributes, strict=True):
        groups = people.groups(sample.groups(certain(selection)).attributes)
        overall = Funnels(labels, weight, groups, None)
        within = Funnels(labels, weight, groups, strata) if strata else overall
        for pair in _findings(attribute, result):
            _require_intact(pair, *(within if pair.within else overall).ratios(pair))


def _findings(attribute: AttributeAudit, result: AuditResult) -> Iterator[Pair]:
    """The pairs whose end-to-end rates some conclusion rests on."""
    for group in attribute.groups:
        if group.impact.verdict == "adverse":
            yield Pair(group.group, group.impact.against or attribute.highest)
    for case in attribute.conditional_parity.adverse if attribute.conditional_parity else []:
        yield Pair(case.group, case.against, case.stratum, within=True)
    for concern in result.concerns:
        within = concern.metric == "conditional_parity"
        if concern.columns == attribute.columns and (within or concern.metric == "selection_rate"):
            yield Pair(concern.group, concern.against, concern.stratum, within)
    if any(check.status != "inconclusive" for check in result.checks):
        for concern in (concern for stage in result.stages[1:] for concern in stage.concerns):
            if (concern.metric, concern.columns) == ("missing_rate", attribute.columns):
                yield Pair(concern.group, concern.against, checked=True)


def _require_intact(pair: Pair, left: float, product: float) -> None:
    if (pair.checked or product >= FOUR_FIFTHS) and left < INTACT * product:
        where = " within strata" * pair.within
        if pair.stratum is not None:
            where = f" in the stratum {describe_group(pair.stratum)!r}"
        raise InvalidInput(
            f"Many of {describe_group(pair.group)!r} are blank at a stage that they reached. "
            f"Without them, the end-to-end ratio to {describe_group(pair.against)!r}{where} is "
            f"{left:.2f}, though the stages' ratios multiply to {product:.2f}"
            f"{', so `checks` cannot be judged' * pair.checked}. If a blank is a failure, list "
            "null (a blank) in that stage's `unfavorable`. If it is undecided, end `stages` "
            "earlier, or keep a finished period with `where`."
        )


class Funnels:
    """End-to-end rates (strata, groups): of the rows that are left, and as the stages' product."""

    def __init__(
        self, labels: NDArray[np.int8], weight: Floats, groups: Groups, strata: Groups | None
    ) -> None:
        self._groups, self._strata = (
            {group_key(label): code for code, label in enumerate(each.labels)} if each else {}
            for each in (groups, strata)
        )
        shape = len(strata.labels) if strata else 1, len(groups.labels)
        known = groups.codes != MISSING
        cells = (groups.codes + (strata.codes.astype(np.intp) * shape[1] if strata else 0))[known]

        def mass(rows: NDArray[Any]) -> NDArray[Any]:
            return np.bincount(cells, (weight * rows)[known], shape[0] * shape[1]).reshape(shape)

        passed, failed = (np.array([mass(stage == side) for stage in labels]) for side in (1, 0))
        self._left = passed[-1] + failed.sum(axis=0)
        # Where nobody of a cell is decided at a stage, the rate of all the rows stands in.
        usual = divide(passed.sum(axis=(1, 2)), (passed + failed).sum(axis=(1, 2)))
        steps = np.where(passed + failed > 0, divide(passed, passed + failed), usual[:, None, None])
        self._rates = np.nan_to_num([divide(passed[-1], self._left), steps.prod(axis=0)])

    def ratios(self, pair: Pair) -> Floats:
        """(2,) one from each kind of rate, with Mantel and Haenszel's weights over the strata."""
        keys = group_key(pair.group), group_key(pair.against)
        if not self._groups.keys() >= set(keys):
            return np.full(2, np.nan)
        sides = [self._groups[key] for key in keys]
        strata = np.s_[:] if pair.stratum is None else [self._strata[group_key(pair.stratum)]]
        sizes, rates = self._left[strata][:, sides], self._rates[:, strata][..., sides]
        shares = np.nan_to_num(divide(sizes.prod(axis=1), sizes.sum(axis=1)))
        return divide(*(shares @ rates).T)

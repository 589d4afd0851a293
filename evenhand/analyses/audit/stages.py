"""A funnel: each stage among those who passed the one before, and then end to end."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from evenhand.analyses.audit.checks import judge_checks
from evenhand.analyses.audit.estimates import estimate, interval_of
from evenhand.analyses.audit.parts import DerivedLabel, PartSpec, rank
from evenhand.analyses.audit.result import (
    AttributeAudit,
    AuditResult,
    GroupAudit,
    Loss,
    Part,
    StageLoss,
)
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.audit.undecided import require_findings_without_blanks
from evenhand.analyses.audit.verdict import audit_verdict
from evenhand.analyses.kind import Task
from evenhand.analyses.result import Estimate, finite
from evenhand.analyses.top import Tops
from evenhand.errors import InvalidInput
from evenhand.methods.arrays import Flags
from evenhand.methods.metrics.intervals import ratio
from evenhand.tables import MISSING, Attribute, Label, Table
from evenhand.tables.groups import group_key
from evenhand.tables.probabilities import certain
from evenhand.words import counted

Audit = Callable[[Task[AuditSpec]], AuditResult]


class _Pinned(Attribute):
    """Keeps the whole funnel's groups and reference, though a stage may have none of the latter."""

    def settle(self, table: Table) -> Attribute:
        try:
            return super().settle(table)
        except InvalidInput:
            return self


def audit_stages(task: Task[AuditSpec], audit: Audit) -> AuditResult:
    spec, table = task.spec, task.table
    counts = table.numbers(spec.count) > 0 if spec.count else np.ones(table.height, np.bool_)
    passed, failed = np.ones(table.height, np.bool_), np.zeros(table.height, np.bool_)
    entries, decisions, notes = [], [], []
    for place, stage in enumerate(spec.stages):
        if place:
            _require_order(table, spec.stages[place - 1], stage, passed, counts)
        entrants = table.without(~passed, "did not pass the stage before")
        tops = Tops(spec, entrants)
        entries.append((label := tops.settled(stage), entrants))
        notes += tops.notes
        labels = np.full(table.height, MISSING, dtype=np.int8)
        labels[passed] = label.read(entrants)
        decisions.append(labels)
        passed, failed = labels == 1, failed | (labels == 0)

    through = DerivedLabel.of(spec.stages[-1].column, table, passed, passed | failed)
    whole = PartSpec.end_to_end(spec, through)
    result = audit(replace(task, spec=whole))
    pinned = {
        "sensitive": list(map(_pinned, certain(spec.sensitive), result.attributes)),
        "given": [_Pinned.model_construct(**dict(each.settle(table))) for each in spec.given],
    }
    for name, (label, entrants) in zip(_names(spec.stages), entries, strict=True):
        found = audit(replace(task, spec=PartSpec.of_stage(spec, label, **pinned), table=entrants))
        for concern in (*found.concerns, *found.doubts):
            concern.stage = name
        result.stages.append(Part.model_construct(**dict(found), name=name))
        if blank := found.rows.excluded.get("missing prediction"):
            notes.append(
                f"At the stage {name!r}, {counted(blank, 'row is', 'rows are')} blank, and so "
                "left out from there on and end to end."
            )
    result.losses = list(_losses(result))
    require_findings_without_blanks(whole, table, decisions, result)
    # Each stage's own order is kept, so that its first concern can make the headline.
    worried = [stage.concerns for stage in result.stages if stage.concerns]
    result.concerns[:0] = chain(*sorted(worried, key=lambda concerns: rank(concerns[0])))
    result.doubts += [doubt for stage in result.stages for doubt in stage.doubts]
    result.checks = judge_checks(spec, result)
    result.verdict = audit_verdict(result)
    result.notes[:0] = notes
    return result


def _require_order(table: Table, before: Label, stage: Label, passed: Flags, counts: Flags) -> None:
    """A `top` is taken from those who reach it, so nobody else can pass it."""
    if not stage.top and len(wrong := np.flatnonzero((stage.read(table) == 1) & ~passed & counts)):
        more = f", as did {len(wrong) - 1:,} more" * (len(wrong) > 1)
        raise InvalidInput(
            f"The person in row {table.row_number(wrong[0]):,} passed the stage {stage.column!r} "
            f"without passing {before.column!r} before it{more}. Check the order of `stages`, "
            "correct such rows, or leave them out with `where`."
        )
    if not (passed & counts).any():
        raise InvalidInput(
            f"Nobody passed the stage {before.column!r}, so nobody reaches {stage.column!r}. "
            "Check what the spec calls favorable, or end `stages` there."
        )


def _pinned(attribute: Attribute, overall: AttributeAudit) -> Attribute:
    reference = attribute.reference
    if reference is None:
        # With `rest`, the value that was kept apart is the first group.
        reference = (overall.groups[0].group if attribute.rest else overall.reference)[0]
    return _Pinned.model_construct(**dict(attribute.model_copy(update={"reference": reference})))


def _names(stages: list[Label]) -> list[str]:
    columns = [stage.column for stage in stages]
    return [
        column if columns.count(column) == 1 else f"{column} ({place})"
        for place, column in enumerate(columns, 1)
    ]


def _losses(result: AuditResult) -> Iterator[Loss]:
    """The end-to-end ratio is the product of the stages', so its logarithm splits among them."""
    for place, attribute in enumerate(result.attributes):
        overall, *at_stages = (
            {group_key(group.group): group for group in part.attributes[place].groups}
            for part in (result, *result.stages)
        )
        for group in attribute.groups:
            against = group.impact.against or attribute.highest
            pair = group_key(group.group), group_key(against)
            if (total := _ratio(*map(overall.get, pair))).value is None or total.value >= 1:
                continue
            ratios = [_ratio(*map(groups.get, pair)) for groups in at_stages]
            logs = np.log([each.value or np.nan for each in ratios])
            shares = logs / (logs.sum() if logs.sum() < 0 else np.nan)
            yield Loss(
                columns=attribute.columns,
                group=group.group,
                against=against,
                ratio=total,
                matters=_is_behind(result, attribute.columns, group),
                stages=[
                    StageLoss(
                        stage=stage.name,
                        ratio=own,
                        share=finite(share),
                        matters=own.high is not None
                        and own.high < 1
                        and _is_behind(stage, attribute.columns, groups[pair[0]]),
                    )
                    for stage, groups, own, share in zip(
                        result.stages, at_stages, ratios, shares, strict=True
                    )
                ],
            )


def _ratio(group: GroupAudit | None, against: GroupAudit | None) -> Estimate:
    if group is None or against is None:
        return Estimate(value=None, reason="Nobody of one of the two groups reaches this stage.")
    rates = (interval_of(each.metrics["selection_rate"]) for each in (group, against))
    return estimate(ratio(*rates), "Nobody of the other group passes.")


def _is_behind(part: AuditResult, columns: list[str], group: GroupAudit) -> bool:
    return group.impact.verdict == "adverse" or any(
        (concern.metric, concern.columns, concern.group) == ("selection_rate", columns, group.group)
        for concern in part.concerns
    )

"""Many classes: each is audited against the rest, and none is taken to be the favorable one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.audit.checks import judge_checks
from evenhand.analyses.audit.estimates import NO_ROWS, estimate, interval_of
from evenhand.analyses.audit.findings import Concern, Impact
from evenhand.analyses.audit.parts import DerivedLabel, PartSpec, rank
from evenhand.analyses.audit.result import AttributeAudit, AuditResult, Part
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.audit.stages import Audit
from evenhand.analyses.audit.verdict import audit_verdict
from evenhand.analyses.kind import Task
from evenhand.analyses.result import Estimate
from evenhand.errors import InvalidInput, listing
from evenhand.methods.metrics.intervals import difference
from evenhand.tables import MISSING, Table
from evenhand.tables.values import key_order
from evenhand.words import counted

MAX_CLASSES = 50
NO_FAVORITE = "No class is the favorable one, so the four-fifths rule gives no verdict."
NOT_JUDGED = Impact.model_validate(
    dict.fromkeys(Impact.model_fields)
    | {"ratio": Estimate(value=None, reason=NO_FAVORITE), "excluded": False}
    | {"verdict": "inconclusive", "reason": NO_FAVORITE}
)


def audit_classes(task: Task[AuditSpec], audit: Audit) -> AuditResult:
    spec, table = task.spec, task.table
    labels = {"prediction": spec.prediction, "outcome": spec.outcome}
    columns = {role: label.column for role, label in labels.items() if label}
    names, codes = _read_classes(table, columns)

    def part(hits: dict[str, NDArray[Any]], **fields: Any) -> AuditResult:
        for role, column in columns.items():
            fields[role] = DerivedLabel.of(column, table, hits[role], codes[role] != MISSING)
        return audit(replace(task, spec=PartSpec.of(spec, checks=[], **fields)))

    # A failure of the four-fifths rule is a concern here, so it shares the risk of a false one.
    parts = 2 * len(names) + len(columns) - 1
    classes = [
        _as_class(
            name,
            part({role: codes[role] == code for role in codes}, parts=parts, classes=len(names)),
        )
        for code, name in enumerate(names)
    ]
    # To select the right predictions, of rows that all deserve it, has the accuracy as its `tpr`.
    first, *truth = codes.values()
    hits = [*(first == other for other in truth), first == first]
    whole = part(dict(zip(codes, hits, strict=True)), parts=parts, given=[])
    less_accurate = [
        concern.model_copy(update={"metric": "accuracy"})
        for concern in whole.concerns
        if concern.metric == "tpr"
    ]
    result = AuditResult(
        rows=whole.rows,
        people=whole.people,
        imputations=whole.imputations,
        verdict="inconclusive",
        concerns=sorted(less_accurate + _merged([each.concerns for each in classes]), key=rank),
        doubts=_merged([each.doubts for each in classes]),
        one_valued=[columns[role] for role in codes if np.ptp(codes[role][codes[role] >= 0]) == 0],
        weight_like_count=classes[0].weight_like_count,
        impact_of="selection_rate",
        overall={name: value for name, value in whole.overall.items() if name == "accuracy"},
        median_score=None,
        attributes=[
            _over_classes(attribute, [each.attributes[place] for each in classes])
            for place, attribute in enumerate(whole.attributes)
        ],
        classes=classes,
        notes=list(_notes(classes)),
    )
    result.checks = judge_checks(spec, result)
    result.verdict = audit_verdict(result)
    return result


def _read_classes(
    table: Table, columns: dict[str, str]
) -> tuple[list[str], dict[str, NDArray[np.int32]]]:
    """The values of either column, and for each role the rows' codes (n,) into them."""
    found = {role: table.categories(column) for role, column in columns.items()}
    named: dict[str, str] = {}
    for role, categories in found.items():
        if not 0 < len(categories.keys) <= MAX_CLASSES:
            raise InvalidInput(
                f"Column {columns[role]!r} has {counted(len(categories.keys), 'value')}, and "
                f"`classes` takes from 1 to {MAX_CLASSES}. A number that a model predicts is a "
                "`score`, with the true one as `target`."
            )
        if named and named.keys().isdisjoint(categories.keys):
            raise InvalidInput(
                f"The `prediction` has the classes {listing(named.values())}, and the `outcome` "
                f"has {listing(categories.names)}. Write them alike in both columns."
            )
        named = dict(zip(categories.keys, categories.names, strict=True)) | named
    names = [named[key] for key in sorted(named, key=key_order)]
    return names, {role: categories.recode(names) for role, categories in found.items()}


def _as_class(name: str, found: AuditResult) -> Part:
    """To get a class less often may be good for a group, so that is a concern and never adverse."""
    told = {(*c.columns, *c.group, c.metric): c for c in found.concerns}
    for attribute in found.attributes:
        for concern in _under_four_fifths(attribute):
            if (
                told.setdefault((*concern.columns, *concern.group, concern.metric), concern)
                is concern
            ):
                found.concerns.append(concern)
    for concern in (*found.concerns, *found.doubts):
        if concern.metric != "missing_rate":
            concern.of_class = name
    if found.verdict == "adverse":
        found.verdict = "concern"
    return Part.model_construct(**dict(found), name=name)


def _under_four_fifths(attribute: AttributeAudit) -> Iterator[Concern]:
    rates = {tuple(g.group): g.metrics["selection_rate"] for g in attribute.groups}
    for group in attribute.groups:
        if group.impact.verdict == "adverse" and (against := group.impact.against):
            own, other = rates[tuple(group.group)], rates[tuple(against)]
            yield Concern(
                metric="selection_rate",
                columns=attribute.columns,
                group=group.group,
                against=against,
                value=own.value or 0,
                against_value=other.value or 0,
                difference=estimate(difference(interval_of(own), interval_of(other)), NO_ROWS),
                p_adjusted=group.impact.p_adjusted or 0,
            )
    for case in attribute.conditional_parity.adverse if attribute.conditional_parity else []:
        yield Concern(
            metric="conditional_parity",
            columns=attribute.columns,
            group=case.group,
            against=case.against,
            value=case.rate,
            against_value=case.against_rate,
            difference=Estimate(
                value=case.rate - case.against_rate,
                reason="The test is of the ratio of the two rates, which is under four fifths.",
            ),
            p_adjusted=case.p_adjusted,
            stratum=case.stratum,
        )


def _merged(by_class: list[list[Concern]]) -> list[Concern]:
    """What belongs to no class is the same in all of them."""
    first, *others = by_class
    return sorted(
        [*first, *(c for each in others for c in each if c.of_class is not None)], key=rank
    )


def _over_classes(whole: AttributeAudit, classes: list[AttributeAudit]) -> AttributeAudit:
    """Each group's accuracy, and each gap at its worst over the classes."""
    for group in whole.groups:
        group.metrics = {name: each for name, each in group.metrics.items() if name == "accuracy"}
        group.selected, group.confusion, group.impact = 0, None, NOT_JUDGED
        group.effective_size = group.people = group.odds_ratio = group.unfavorable_ratio = None
    gaps, left_out = {}, {}
    # The classes' intervals within strata do not hold at once, so they give no worst one.
    for gap in (gap for gap in classes[0].gaps if gap != "conditional_parity"):
        sources = [whole] if gap == "accuracy_parity" else classes
        gaps[gap] = _worst([each.gaps[gap] for each in sources], is_ratio=gap == "disparate_impact")
        if lacking := {tuple(g): g for each in sources for g in each.left_out.get(gap, [])}:
            left_out[gap] = list(lacking.values())
    fields = {"gaps": gaps, "left_out": left_out, "highest": whole.reference}
    return whole.model_copy(update=fields)


def _worst(gaps: list[Estimate], *, is_ratio: bool) -> Estimate:
    """The classes' intervals hold at once, so the worst gap lies between their worst limits."""
    if not (defined := [interval_of(gap) for gap in gaps if gap.value is not None]):
        return gaps[0]
    worst = (np.min if is_ratio else np.max)(defined, axis=0)
    return Estimate.of(*worst, otherwise="In some class, the gap has no interval.")


def _notes(classes: list[Part]) -> Iterator[str]:
    """Those that hold whichever class is taken."""
    yield (
        "No class is taken to be good for a person, so the verdict is at worst `concern`. For "
        "adverse impact under the four-fifths rule, list the `favorable` classes instead."
    )
    for note in classes[0].notes:
        if all(note in each.notes for each in classes):
            yield note

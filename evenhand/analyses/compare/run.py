"""Each model's own figures, as an audit gives them, and their changes from the baseline's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from evenhand.analyses.audit import metrics
from evenhand.analyses.audit.estimates import NO_ROWS, estimate, estimates
from evenhand.analyses.audit.sample import KNOWN, Counts, Tallies
from evenhand.analyses.checks import OF_ALL_ROWS, Check, CheckResult, doubt_of_left_out, harm
from evenhand.analyses.compare.result import (
    AttributeGaps,
    Compared,
    CompareResult,
    GroupRates,
    ModelResult,
)
from evenhand.analyses.compare.sample import Entrant, read_entrants
from evenhand.analyses.compare.spec import CompareSpec
from evenhand.analyses.kind import Task
from evenhand.analyses.people import narrowed
from evenhand.analyses.result import Estimate, exactly
from evenhand.errors import InvalidInput, listing
from evenhand.methods.arrays import Codes
from evenhand.methods.metrics import paired
from evenhand.methods.metrics.counts import COMBINED_GAPS, RATE_OF_GAP
from evenhand.methods.metrics.intervals import Interval, batches, critical_value, wilson
from evenhand.methods.metrics.paired_auc import paired_aucs
from evenhand.tables import MISSING, Groups
from evenhand.words import counted

GAPS = [*RATE_OF_GAP, "disparate_impact", *COMBINED_GAPS]
GROUP_RATES = ("selection_rate", "tpr", "fpr", "accuracy")

Changes = Callable[[float], Interval]
"""From a confidence to the candidates' changes."""


def compare(task: Task[CompareSpec]) -> CompareResult:
    spec = task.spec
    entrants, incomplete = read_entrants(spec, task.table)
    comparison, sample = _Comparison(spec, entrants), entrants[0].sample
    by_attribute = [comparison.by(sample.groups(selection)) for selection in spec.selections]
    overall, changed = comparison.overall()
    models = [
        ModelResult(
            name=model.name,
            metrics=own | attributes[-1].gaps,
            attributes=attributes,
            changed=None if model.unlike(spec.models[0], "selection_rate") else share,
            one_valued=own["selection_rate"].value in (0, 1),
        )
        for model, own, share, *attributes in zip(
            spec.models, overall, changed, *by_attribute, strict=True
        )
    ]
    return CompareResult(
        rows=sample.table.rows,
        notes=list(_notes(entrants[0], models)),
        models=models,
        checks=[_judge(c, m, models[0], incomplete) for m in models[1:] for c in spec.checks],
        people=sample.among() if spec.count else None,
        incomplete=incomplete,
    )


class _Comparison:
    """Each method gives one entry for each model."""

    def __init__(self, spec: CompareSpec, entrants: Sequence[Entrant]) -> None:
        self._spec, self._entrants, self._sample = spec, entrants, entrants[0].sample
        assert self._sample.outcome is not None
        self._outcome = self._sample.outcome
        figures = (len(entrants) - 1) * (len(OF_ALL_ROWS) + len(GAPS) * len(spec.selections))
        self._strict = 1 - (1 - spec.confidence) / figures

    def by(self, groups: Groups) -> list[AttributeGaps]:
        size = len(groups.labels)
        if size < 2:
            raise InvalidInput(
                f"All rows that can be used are in one group of {listing(groups.columns)}, so "
                "there is no gap to compare."
            )
        known, joint = self._count(groups.codes, size)
        own = [
            metrics.gap_estimates(each.audit, tallies)
            for each, tallies in zip(self._entrants, known, strict=True)
        ]

        def changes(gap: str, confidence: float) -> Interval:
            parts = (joint.at(some) for some in batches(len(known) - 1, size))
            found = [paired.gap_change(part, gap, confidence) for part in parts]
            return Interval(*np.concatenate(found, axis=1))

        gaps = {g: self._judged(g, [e.get(g) for e in own], partial(changes, g)) for g in GAPS}
        rates = {rate: self._rates(rate, known, joint) for rate in GROUP_RATES}
        return [
            AttributeGaps(
                columns=groups.columns,
                gaps={gap: found[place] for gap, found in gaps.items()},
                left_out=metrics.left_out(list(own[place]), tallies, groups.labels),
                groups=[
                    GroupRates(
                        group=label,
                        count=int(groups.counts[code]),
                        metrics={rate: found[place][code] for rate, found in rates.items()},
                    )
                    for code, label in enumerate(groups.labels)
                ],
            )
            for place, tallies in enumerate(known)
        ]

    def overall(self) -> tuple[list[dict[str, Compared]], list[float]]:
        """The metrics of all rows, and the share of decisions that changed."""
        pooled, joint = self._count(np.zeros_like(self._outcome), 1)
        accuracy, selection = (
            [own for (own,) in self._rates(rate, pooled, joint)]
            for rate in ("accuracy", "selection_rate")
        )
        changes = partial(paired.rate_change, joint.at(np.s_[:, 0]), "accuracy")
        found = zip(
            self._judged("accuracy", accuracy, changes), self._aucs(), selection, strict=True
        )
        weights = joint.weights[:, 0]
        return (
            [dict(zip((*OF_ALL_ROWS, "selection_rate"), own, strict=True)) for own in found],
            [0, *(weights @ paired.DISCORDANT / weights.sum(axis=1)).tolist()],
        )

    def _count(self, codes: Codes, size: int) -> tuple[list[Tallies], paired.Joint]:
        """Of the rows that are in a group."""
        sample = self._sample
        joint = paired.joint_counts(
            codes + 1,
            np.where(self._outcome == MISSING, paired.UNKNOWN, self._outcome),
            [each.sample.decision for each in self._entrants],
            groups=size + 1,
            weight=sample.weight,
            squares=sample.squares,
            person=sample.persons,
        ).at(np.s_[:, KNOWN])
        if sample.persons is not None:
            return [each.sample.tallies(codes, size).at(KNOWN) for each in self._entrants], joint
        # No count of rows is used here, so the weights stand in for them.
        margins = [[Counts(w.copy(), w, w2) for w, w2 in own] for own in joint.margins()]
        return [Tallies(alone, judged, alone) for alone, judged in margins], joint

    def _rates(
        self, rate: str, tallies: Sequence[Tallies], joint: paired.Joint
    ) -> list[list[Compared]]:
        z, why = critical_value(self._spec.confidence), metrics.WHY_UNDEFINED.get(rate, NO_ROWS)
        changes = paired.rate_change(joint, rate, self._spec.confidence)
        return [
            [
                self._compared(place, rate, *pair)
                for pair in zip(
                    estimates(wilson(own.proportion(rate), z), why),
                    estimates(changes.at(place - 1), why),
                    strict=True,
                )
            ]
            for place, own in enumerate(tallies)
        ]

    def _aucs(self) -> list[Compared]:
        scored = [
            place for place, each in enumerate(self._entrants) if each.signed_score is not None
        ]
        if not scored:
            return [self._compared(p, "auc", None, None) for p in range(len(self._entrants))]
        known, sample = self._outcome != MISSING, self._sample
        outcome, weight, squares, persons, *scores = narrowed(
            known,
            *(self._outcome, sample.weight, sample.squares, sample.persons),
            *(self._entrants[place].signed_score for place in scored),
        )
        covariance = replace(sample, weight=weight, squares=squares, persons=persons).covariance
        areas = paired_aucs(scores, outcome == 1, weight, covariance)
        own = estimates(areas.own(self._spec.confidence), metrics.WHY_UNDEFINED["auc"])
        places = np.searchsorted(scored, range(len(self._entrants))).clip(max=len(scored) - 1)
        return self._judged(
            "auc", [own[at] for at in places], lambda level: areas.change(level).at(places[1:])
        )

    def _judged(
        self, metric: str, own: Sequence[Estimate | None], changes: Changes
    ) -> list[Compared]:
        usual, strict = changes(self._spec.confidence), changes(self._strict)
        found = [self._compared(0, metric, own[0], None)]
        for place in range(1, len(own)):
            why = "It, or the baseline's, is undefined or rests on too few rows."
            each = self._compared(place, metric, own[place], estimate(usual.at(place - 1), why))
            least, most = harm(metric, estimate(strict.at(place - 1), why))
            if each.change.value is not None:
                each.effect = "worse" if least > 0 else "better" if most < 0 else None
            found.append(each)
        return found

    def _compared(
        self, place: int, metric: str, own: Estimate | None, change: Estimate | None
    ) -> Compared:
        """Whatever was computed for a model that lacks the column gives way to the reason."""
        models = self._spec.models
        if (lack := models[place].lacks(metric)) or own is None:
            own = Estimate(value=None, reason=lack)
        if (reason := models[place].unlike(models[0], metric)) or own.value is None:
            change = Estimate(value=None, reason=reason or own.reason)
        elif not place or change is None:
            change = exactly(0)
        return Compared(
            value=own.value, low=own.low, high=own.high, reason=own.reason, change=change
        )


def _judge(
    check: Check, model: ModelResult, baseline: ModelResult, incomplete: str | None
) -> CheckResult:
    def of(figure: Compared) -> Estimate:
        own = Estimate.model_validate(figure.model_dump(), extra="ignore")
        return own if check.worse_by is None else figure.change

    if check.metric in OF_ALL_ROWS:
        return check.result([check.on([], of(model.metrics[check.metric]), incomplete)], model.name)
    doubt = "The model gives everybody the same decision." if model.one_valued else incomplete
    parts = []
    for own, old in zip(model.attributes, baseline.attributes, strict=True):
        if check.covers(own.columns):
            lacking = own.left_out.get(check.metric, [])
            if check.worse_by is not None:
                lacking = lacking or old.left_out.get(check.metric, [])
            figure = of(own.gaps[check.metric])
            parts.append(check.on(own.columns, figure, doubt or doubt_of_left_out(lacking)))
    return check.result(parts, model.name)


def _notes(baseline: Entrant, models: Sequence[ModelResult]) -> Iterator[str]:
    if lacking := baseline.sample.lacking.get("outcome"):
        yield (
            f"The outcome is not known in {counted(lacking, 'row')}, which count only in selection "
            "rates. If outcomes are known only for those whom one model selected, the other "
            "figures say nothing of the rest."
        )
    for each in models[0].attributes:
        unknown = baseline.sample.among() - sum(group.count for group in each.groups)
        if unknown and len(each.columns) == 1:
            yield (
                f"Column {each.columns[0]!r} gives no group for {unknown:,}. They count in the "
                "figures of all rows, and in none of its gaps."
            )
    for model in models:
        for metric, field in (("auc", "score"), ("accuracy", "prediction")):
            if (high := model.metrics[metric].high) is not None and high < 0.5:
                yield (
                    f"Model {model.name!r} does worse than a coin in `{metric}`. Check which side "
                    f"of its `{field}` is favorable."
                )

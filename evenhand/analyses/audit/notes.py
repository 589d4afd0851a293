"""What a reader must know about an audit before relying on it."""

from collections.abc import Iterable, Iterator

import numpy as np

from evenhand.analyses.audit.probable_notes import about_probabilities
from evenhand.analyses.audit.result import AttributeAudit, AuditResult
from evenhand.analyses.audit.sample import Sample
from evenhand.analyses.audit.spec import SMALL_GROUP, AuditSpec
from evenhand.analyses.result import Estimate
from evenhand.errors import listing
from evenhand.files.header import is_numeral
from evenhand.tables import Group, describe_group, value_key
from evenhand.words import counted

MANY_TIES = 0.05
MANY_NUMBERS = 12


def write_notes(spec: AuditSpec, sample: Sample, result: AuditResult) -> list[str]:
    notes = [*_ties(sample), *_missing_values(sample), *_persons(spec, sample)]
    notes += _pooling(sample)
    notes += about_probabilities(spec, result)
    for attribute in result.attributes:
        notes += _about_attribute(spec, attribute)
    if spec.has_classes:
        return [*notes, *_options(spec)]
    notes[:0] = [*_what_was_measured(spec, result), *_suspect_directions(spec, result)]
    return [*notes, *_base_rates(spec, result), *_options(spec), *_standing(spec, result)]


def _what_was_measured(spec: AuditSpec, result: AuditResult) -> Iterator[str]:
    if spec.outcome and not spec.prediction:
        yield (
            f"With no `prediction`, the labels in {spec.outcome.column!r} are themselves audited: "
            "the selection rate is the share with a favorable outcome."
        )
    for column in dict.fromkeys(result.one_valued):
        is_decision = spec.prediction and spec.prediction.column == column
        rate = result.overall["selection_rate" if is_decision else "base_rate"].value
        yield (
            f"{'Every' if rate else 'No'} row is favorable in {column!r}. If that is a surprise, "
            "check what the spec calls favorable."
        )
    if spec.score:
        side = "above" if spec.score.favorable == "high" else "below"
        yield (
            f"The scoring rate is the share strictly {side} {result.median_score:.10g}, the median "
            f"of {spec.score.column!r} over all used rows. "
            + (
                "The verdicts on it are under `scoring_impact`, and enter the overall one."
                if spec.judges_score_apart
                else "With no label, the impact ratios, gaps and verdicts are of this rate."
            )
        )
        if spec.score.favorable == "low":
            yield "Low scores are favorable, so a group with a positive `smd` is worse off."


def _suspect_directions(spec: AuditSpec, result: AuditResult) -> Iterator[str]:
    """The wrong end as favorable turns every finding around, and looks just as plausible."""
    if spec.prediction and spec.outcome:
        if spec.prediction.column == spec.outcome.column:
            yield (
                f"The `prediction` and the `outcome` are both read from {spec.outcome.column!r}, "
                "so the error rates compare that column with itself."
            )
        elif (result.overall["mcc"].high or 0) < 0:
            yield (
                "Favorable predictions go with unfavorable outcomes. Check what the spec calls "
                f"favorable in {spec.prediction.column!r} and in {spec.outcome.column!r}."
            )
    largest = max(result.attributes[0].groups, key=lambda group: group.count)
    auc = largest.metrics.get("auc")
    if spec.score and auc and auc.high is not None and auc.high < 0.5:
        yield (
            f"The score ranks worse than chance: its AUC is {auc.value:.2f} in the largest group. "
            f"Check that {spec.score.favorable} values of {spec.score.column!r} are the favorable "
            "ones, and what the spec calls a favorable outcome."
        )


def _ties(sample: Sample) -> Iterator[str]:
    if sample.score is None:
        return
    tied = sample.among(sample.score == sample.median)
    share = tied / sample.among(~np.isnan(sample.score))
    if tied > 1 and share >= MANY_TIES:
        yield (
            f"{share:.0%} of the scores equal the median, and so count as unfavorable in the "
            "scoring rate. To judge another cut, give the column as a `prediction` with "
            "`favorable_above` or `favorable_below`."
        )


def _missing_values(sample: Sample) -> Iterator[str]:
    for reason, count in sample.rows.excluded.items():
        if reason.startswith("missing"):
            yield f"{_rows(count)} left out of every figure for a {reason}."
    for role, count in sample.lacking.items():
        yield (
            f"{_rows(count)} without {'an' if role == 'outcome' else 'a'} {role}, and so left out "
            "of the figures that need one, but of no others. If it is known mostly for those who "
            "were selected, those figures say little about the rest."
        )


def _persons(spec: AuditSpec, sample: Sample) -> Iterator[str]:
    if spec.id_column is None or sample.persons is None:
        return
    if (most := int(np.bincount(sample.persons).max())) == 1:
        yield f"Nobody in {spec.id_column!r} has more than one row, so it changes nothing."
    else:
        yield (
            f"A person in {spec.id_column!r} has up to {most:,} rows. Rates, counts and shortfalls "
            "are of rows, while intervals and tests allow for each person's repeated rows."
        )
    if blank := int(np.count_nonzero(sample.table.is_missing(spec.id_column))):
        yield (
            f"{_rows(blank)} without a value in {spec.id_column!r}, and each was taken for a "
            "different person. If some are the same person, the intervals are too narrow."
        )


def _pooling(sample: Sample) -> Iterator[str]:
    if sample.imputations:
        yield (
            f"The figures are pooled over {sample.imputations} completed copies by Rubin's rules, "
            "and counts are those of one copy, on average. They hold if values are missing at "
            "random given the columns that the draws were made from, which no data can confirm."
        )


def _about_attribute(spec: AuditSpec, attribute: AttributeAudit) -> Iterator[str]:
    name, groups = _name(attribute), attribute.groups
    if len(groups) == 1:
        yield f"{name} has only one group, so there is nothing to compare."
    if attribute.unknown:
        who = _rows(attribute.unknown, people=bool(spec.count))
        note = f"{who} in no group of {name}, for lack of a value."
        if open_cases := [
            g.group
            for g in groups
            if (b := g.impact.bounds) and (b.worst or 0) < 0.8 <= (b.best or 0)
        ]:
            note += (
                " Depending on where they belong, the impact ratio could be on either side of 0.8 "
                f"for {_groups(open_cases)}."
            )
        yield note
    if len(attribute.columns) > 1 and any(
        named.reference is not None and value_key(named.reference) != value_key(value)
        for named, value in zip(spec.sensitive, attribute.reference, strict=True)
    ):
        yield (
            f"No row of {name} has all the named references, so its reference is the largest "
            f"group, {describe_group(attribute.reference)!r}."
        )
    if small := [g.group for g in groups if round(g.effective_size or g.count) < SMALL_GROUP]:
        rows = "effective " * (groups[0].effective_size is not None) + (
            "people" if spec.count else "rows"
        )
        yield (
            f"In {name}, these groups have under {SMALL_GROUP} {rows}: {_groups(small)}. A gap can "
            "be large by their luck alone, so read its interval."
        )
    is_number = len(attribute.columns) == 1 and all(is_numeral(g.group[0] or "") for g in groups)
    if small and is_number and len(groups) > MANY_NUMBERS:
        yield (
            f"Each of the {len(groups):,} numbers in {name} is a group of its own, which can hide "
            "a gap between the low and the high. If it is a quantity, such as an age, give it "
            "`cuts`."
        )
    gaps_without: dict[str, list[str]] = {}
    for gap, lacking in attribute.left_out.items():
        gaps_without.setdefault(_groups(lacking), []).append(f"`{gap}`")
    for lacking_groups, gaps in gaps_without.items():
        yield f"In {name}, an undefined rate keeps {lacking_groups} out of {', '.join(gaps)}."
    excluded = [group for group in groups if group.impact.excluded]
    if rare := [g.group for g in excluded if (g.impact.count or 0) >= (spec.min_rows or 0)]:
        yield (
            f"In {name}, these groups have under {100 * (spec.min_share or 0):g}% of the rows and "
            f"do not set the highest rate: {_groups(rare)}. Their counts, rates and verdicts "
            "stay, with the ratio that each would have had, but no other is judged against them."
        )
    if parity := attribute.conditional_parity:
        reversed_ = [g.group for g in parity.groups if _sign(g.overall) * _sign(g.within) < 0]
        if reversed_:
            yield (
                f"In {name}, the gap between {_groups(reversed_)} and the reference changes sign "
                f"within the strata of {listing(parity.columns)} (Simpson's paradox)."
            )


def _sign(gap: Estimate) -> int:
    """0 unless the whole interval is on one side."""
    return ((gap.low or 0) > 0) - ((gap.high or 0) < 0)


def _base_rates(spec: AuditSpec, result: AuditResult) -> Iterator[str]:
    if not (spec.prediction or spec.score):
        return
    ranges = []
    for attribute in result.attributes:
        metrics = [group.metrics.get("base_rate") for group in attribute.groups]
        rates = [metric.value for metric in metrics if metric and metric.value is not None]
        if any(metric and _sign(metric.difference) for metric in metrics):
            ranges.append(f"{_name(attribute)} ({min(rates):.1%} to {max(rates):.1%})")
    if ranges:
        yield (
            f"Base rates differ in {', '.join(ranges)}, so some criteria cannot hold together. "
            "Choose the one that fits the decision; some other gap will remain."
        )


def _options(spec: AuditSpec) -> Iterator[str]:
    if spec.weight:
        yield (
            f"Rates are weighted by {spec.weight!r}, and counts are not. Intervals and tests use "
            "the effective sample size."
        )
    if spec.given:
        yield (
            "What the strata explain is only as legitimate as "
            f"{listing(a.column for a in spec.given)}, which may carry bias too. So they can add "
            "to the verdict over all rows, but never lift it."
        )
    if spec.features:
        yield (
            ("Proxies are measured within the strata of `given`. " if spec.given else "")
            + ("Proxies are measured without weights. " if spec.weight else "")
            + "A recoverability near 0.5 shows that boosted trees cannot tell the group from the "
            "features, not that nothing could."
        )


def _standing(spec: AuditSpec, result: AuditResult) -> Iterator[str]:
    if spec.preset:
        yield (
            "These are the tables that New York City's Local Law 144 describes, with "
            + (
                f"categories under {100 * spec.min_share:g}% of the rows left out of the ratios"
                if spec.min_share
                else "no category left out of the ratios"
            )
            + ". They claim no legal compliance: the law also asks for an independent auditor, "
            "a justification of each category left out, publication and notices."
        )
    if spec.families > 1 and result.verdict == "inconclusive":
        yield (
            f"This audit has {spec.families} sets of verdicts. `p_adjusted` allows for all of "
            f"them, so that equal groups are called adverse in at most "
            f"{100 * (1 - spec.confidence):g}% of audits."
            + " One attribute, audited alone, needs less evidence."
            * (len(spec.sensitive) > 1)
        )
    if result.verdict != "clear":
        yield "A verdict is statistical evidence, not a legal finding."


def _name(attribute: AttributeAudit) -> str:
    return repr(" / ".join(attribute.columns))


def _groups(groups: Iterable[Group]) -> str:
    return listing(map(describe_group, groups), most=6)


def _rows(count: int, *, people: bool = False) -> str:
    nouns = ("person is", "people are") if people else ("row is", "rows are")
    return counted(count, *nouns)

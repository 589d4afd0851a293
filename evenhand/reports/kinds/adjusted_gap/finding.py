"""Adjusted gaps in sentences."""

from collections.abc import Iterator
from typing import NamedTuple

from evenhand.analyses.adjusted_gap.result import (
    LITTLE_OVERLAP,
    AdjustedGapResult,
    AttributeGaps,
    Basis,
    Driver,
    GroupGap,
)
from evenhand.analyses.adjusted_gap.spec import AdjustedGapSpec
from evenhand.reports.numbers import Style, amount, change, percent, points, ratio
from evenhand.reports.wording import excludes_zero, favorable, quoted
from evenhand.words import counted, series

MOST_TELLING_FIRST: tuple[Basis, ...] = (
    "beyond_chance",
    "appears_when_boosted",
    "fades_when_boosted",
    "no_rows",
    "no_overlap",
    "separation",
    "little_overlap",
    "uneven_loss",
    "too_uncertain",
    "within_margin",
)
MAX_CASES = 3
MANY_LOST = 0.2
FEW_ALIKE = 0.5

_in_units = Style(lambda gap: "+" * (gap > 0) + amount.write(gap), amount.tick)
_per_cent = Style(change.write, percent.tick, "%")


class Case(NamedTuple):
    """One group against its reference."""

    attribute: AttributeGaps
    group: GroupGap

    @property
    def pair(self) -> str:
        return f"{quoted(self.group.group)} against {quoted(self.attribute.reference)}"

    @property
    def drivers(self) -> list[Driver]:
        """Those that are defined, largest first."""
        known = [d for d in self.group.drivers if d.contribution.value is not None]
        return sorted(known, key=lambda driver: -abs(driver.contribution.value or 0))


def cases_of(result: AdjustedGapResult) -> list[Case]:
    """The one that gives the verdict comes first."""

    def rank(case: Case) -> tuple[int, int, float, int]:
        group, basis = case.group, MOST_TELLING_FIRST.index(case.group.basis)
        # A handful of people who cannot be compared must not hide the doubt about thousands.
        if group.verdict == "inconclusive" and group.count + group.lost < 30:
            basis = MOST_TELLING_FIRST.index("too_uncertain")
        p = 1 if group.p_adjusted is None else group.p_adjusted
        return basis, len(case.attribute.columns), p, -group.count

    return sorted((Case(a, group) for a in result.attributes for group in a.compared), key=rank)


class Wording:
    def __init__(self, spec: AdjustedGapSpec) -> None:
        self._spec = spec
        self.style = change if spec.outcome else _per_cent if spec.log else _in_units
        self._size = points if spec.outcome else percent if spec.log else amount
        self._measure = "the favorable rate" if spec.outcome else quoted(spec.measured)
        self._among = "among like people" if spec.controls else "with no controls"

    def subject(self) -> str:
        spec = self._spec
        alike = f"People count as alike when they match in {series(spec.controls, most=12)}."
        what = (
            f"The outcome is favorable where {favorable(spec.outcome)}."
            if spec.outcome
            else f"The target is {spec.target}, and {spec.target_favorable} is taken to be good."
        )
        return f"{what} {alike if spec.controls else 'There are no controls.'}"

    def headline(self, cases: list[Case]) -> str:
        attribute, group = case = cases[0]
        name, reference = quoted(group.group), quoted(attribute.reference)
        gap = group.judged.value or 0
        if group.basis == "beyond_chance":
            shown = (gap, group.boosted.value or 0) if group.moves else (gap,)
            sizes = " to ".join(self._size(size).text for size in sorted(map(abs, shown)))
            return (
                f"{self._among.capitalize()}, {self._measure} is {sizes} "
                f"{'lower' if gap < 0 else 'higher'} for {name} than for {reference}"
            )
        if group.basis == "within_margin":
            margin = self._size(max(each.attribute.margin for each in cases))
            widest = max(cases, key=lambda each: abs(each.group.raw.value or 0))
            text = (
                f"On average, {self._measure} is within {margin} of the reference’s {self._among}"
            )
            if abs(raw := widest.group.raw.value or 0) > (margin.value or 0):
                text += f", though the raw gap reaches {self._size(abs(raw))}"
                mostly = [d for d in widest.drivers if (d.contribution.value or 0) / raw > 0.5]
                text += f", mostly through {quoted(mostly[0].column)}" if mostly else ""
            if (least := min(each.group.overlap or 0 for each in cases)) < FEW_ALIKE:
                text += f", and only {percent(least)} of a group have like people"
            return text + ", in the rows with no blanks" * any(map(_lost_many, cases))
        return {
            "no_rows": f"No row of {name} has all that the comparison needs",
            "no_overlap": f"The controls leave next to no like people of {name} and {reference}",
            "separation": (
                f"The outcome is too rare or foretold for certain, so {case.pair} cannot be judged"
            ),
            "little_overlap": f"Too few of {name} and {reference} are alike to rule out a gap",
            "uneven_loss": f"Blanks leave out {name} and {reference} unevenly, and may hide a gap",
            "too_uncertain": f"A gap for {case.pair} is neither shown nor ruled out {self._among}",
        }.get(group.basis, f"The adjusted gap of {case.pair} depends on how the controls enter")

    def finding(self, cases: list[Case]) -> Iterator[str]:
        first, *others = cases
        told = [first, *(case for case in others if case.group.verdict != "clear")]
        for case in told[:MAX_CASES]:
            yield " ".join([*self._gaps(case), *self._doubts(case)])
            if case is first and case.drivers:
                yield " ".join([self._drivers(case), *self._closing(case)])
        for verdict in ("adverse", "inconclusive"):
            if rest := [case.pair for case in told[MAX_CASES:] if case.group.verdict == verdict]:
                yield f"Also {verdict}: {series(rest)}. The tables have them all."
        if losing := [case for case in cases if _lost_many(case)]:
            attribute, group = max(losing, key=lambda case: case.group.lost)
            other = attribute.reference_group
            yield (
                f"Blanks left out {percent(group.share_lost)} of {quoted(group.group)} and "
                f"{percent(other.share_lost)} of {quoted(other.group)}. "
                "Their gap may differ from that of the rest."
            )
        if self._spec.controls:
            yield (
                "A control can itself carry discrimination, as a job grade does if promotion is "
                "unfair, and one that is left out may explain more. So read the raw gap beside "
                "the adjusted one."
            )

    def _gaps(self, case: Case) -> Iterator[str]:
        group, style = case.group, self.style
        if group.raw.value is None:
            yield f"For {case.pair} there is no gap to give. {group.raw.reason}"
            return
        text = f"For {case.pair}, the raw gap in {self._measure} is {style(group.raw)}"
        if group.adjusted.value is None:
            yield f"{text}. There is no adjusted gap. {group.adjusted.reason}"
            if group.linear.value is not None:
                yield f"A linear probability model puts it at {style(group.linear)}."
        else:
            yield f"{text}, and the adjusted gap is {style(group.adjusted)}."
        if group.odds_ratio and group.odds_ratio.value is not None:
            yield f"The odds ratio is {ratio(group.odds_ratio)}."
        if group.boosted.value is not None and self._spec.controls:
            yield (
                "When the controls may act in curves and in combination, through boosted trees, "
                f"the gap {'moves to' if group.moves else 'is'} {style(group.boosted)}."
            )

    def _doubts(self, case: Case) -> Iterator[str]:
        group, margin = case.group, self._size(case.attribute.margin)
        if group.basis == "beyond_chance" and group.behind:
            # `high` is a default, and for a risk or a price it names the wrong group.
            is_assumed = self._spec.target and self._spec.target_favorable == "high"
            proviso = ", taking high values to be good" if is_assumed else ""
            yield f"This gap against {quoted(group.behind)} is beyond chance{proviso}."
            ends = (group.judged.low, group.judged.high)
            if all(end is not None and abs(end) <= case.attribute.margin for end in ends):
                yield f"It is small: its whole interval is within the margin of {margin}."
        elif group.basis == "fades_when_boosted":
            yield "So the adjusted gap may come from the model's straight lines alone."
        elif group.basis == "appears_when_boosted":
            yield "So the model's straight lines may hide a gap."
        elif group.basis == "too_uncertain" and excludes_zero(group.judged):
            yield "That is not beyond chance once all groups and both models are allowed for."
        elif group.basis == "too_uncertain":
            yield f"That could be chance, but it could also be over the margin of {margin}."
        if group.judged.value is not None and (group.overlap or 0) < LITTLE_OVERLAP:
            names = series(map(quoted, group.given_away_by))
            yield (
                f"There is little overlap: only {percent(group.overlap)} of the smaller group have "
                "like people in the other, and the adjusted gap rests on them."
                + f" The group is largely given away by {names}."
                * bool(names)
            )

    def _drivers(self, case: Case) -> str:
        # "4% of the raw gap of 6%" would be read as a share of it.
        group, part = case.group, change if self._spec.log else self.style
        clear = [d for d in case.drivers if excludes_zero(d.contribution)][:3]
        model = "In a linear probability model, the" if self._spec.outcome else "The"
        explained = part((group.raw.value or 0) - (group.linear.value or 0))
        raw = self.style(group.raw).text
        text = f"{model} controls account for {explained} of the raw gap of {raw}."
        if not clear:
            return f"{text} No single control's part is beyond chance."
        parts = series(f"{quoted(d.column)} ({part(d.contribution).text})" for d in clear)
        return f"{text} The main {'drivers are' if clear[1:] else 'driver is'} {parts}."

    def _closing(self, case: Case) -> Iterator[str]:
        attribute, group = case
        total = group.sum_to_close
        if group.verdict == "adverse" and group.behind and total and total.value is not None:
            behind = group if group.behind == group.group else attribute.reference_group
            nouns = ("row", "rows") if self._spec.id_column else ("person", "people")
            people = "weighted rows" if self._spec.weight else counted(behind.count, *nouns)
            yield (
                f"If {self._measure} is money, closing the adjusted gap takes {amount(total)} in "
                f"all, for the {people} of {quoted(behind.group)}."
                + " That sum follows the linear model, not the boosted one."
                * group.moves
            )


def _lost_many(case: Case) -> bool:
    return case.group.share_lost >= MANY_LOST or case.attribute.lost_unevenly(case.group)

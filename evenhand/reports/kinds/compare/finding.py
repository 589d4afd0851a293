"""A comparison in one line, and in a few sentences."""

from collections.abc import Iterator
from typing import NamedTuple

from evenhand.analyses.checks import OF_ALL_ROWS, harm, worst_status
from evenhand.analyses.compare.result import Compared, CompareResult, ModelResult
from evenhand.analyses.compare.spec import CompareSpec
from evenhand.reports import checks
from evenhand.reports.metrics import GAPS, METRICS
from evenhand.reports.numbers import FOUR_FIFTHS, percent, ratio
from evenhand.reports.report import Tone
from evenhand.reports.wording import capital, excludes_zero, favorable, moved, quoted
from evenhand.words import counted, series

TOLD = 5
LARGE_SHIFT = 0.05
# What a candidate does, for one and for several.
STANDINGS = {
    "one-valued": ("gives everybody the same decision", "give everybody the same decision"),
    "loses": ("loses with no clear gain", "lose with no clear gain"),
    "trades": ("gains in some figures and loses in others", "gain in some and lose in others"),
    "doubtful": ("may lose in some figures", "may lose in some figures"),
    "unlike": ("cannot be compared in any gap", "cannot be compared in any gap"),
    "gains": ("gains with no clear loss", "gain with no clear loss"),
    "same": ("shows no clear change", "show no clear change"),
}


class Figure(NamedTuple):
    metric: str
    columns: list[str]
    before: Compared
    after: Compared

    @property
    def name(self) -> str:
        return f"the {checks.measure(self.metric, self.columns)}"

    @property
    def in_full(self) -> str:
        metric = METRICS[self.metric]
        move = moved(metric.style(self.before), metric.style(self.after))
        return f"{self.name} {move}, a change of {metric.shift(self.after.change)}"


class Changes(NamedTuple):
    """A candidate's figures that have a change: those of all rows, then the gaps."""

    model: ModelResult
    figures: list[Figure]

    @classmethod
    def of(cls, model: ModelResult, baseline: ModelResult) -> "Changes":
        figures = [Figure(m, [], baseline.metrics[m], model.metrics[m]) for m in OF_ALL_ROWS]
        figures += [
            Figure(gap, own.columns, old.gaps[gap], own.gaps[gap])
            for gap in GAPS
            for old, own in zip(baseline.attributes, model.attributes, strict=True)
            if gap in own.gaps
        ]
        return cls(model, [figure for figure in figures if figure.after.change.value is not None])

    def having(self, effect: str) -> list[Figure]:
        return [figure for figure in self.figures if figure.after.effect == effect]

    @property
    def doubts(self) -> list[Figure]:
        """Worse by their own interval, though not once all the other figures are allowed for."""
        unsure = (figure for figure in self.figures if not figure.after.effect)
        return [figure for figure in unsure if harm(figure.metric, figure.after.change)[0] > 0]

    @property
    def has_gaps(self) -> bool:
        return any(figure.columns for figure in self.figures)

    @property
    def standing(self) -> str:
        gains = self.having("better")
        if self.model.one_valued:
            return "one-valued"
        if self.having("worse"):
            return "trades" if gains else "loses"
        if self.doubts:
            return "doubtful"
        return "unlike" if not self.has_gaps else "gains" if gains else "same"

    @property
    def drawback(self) -> str | None:
        if self.model.one_valued:
            return (
                f"selects {'everybody' if self.model.metrics['selection_rate'].value else 'nobody'}"
            )
        if losses := self.having("worse"):
            return f"worsens {_named(losses)}"
        if self.doubts:
            return f"may worsen {_named(self.doubts)}"
        return None if self.has_gaps else STANDINGS["unlike"][0]

    @property
    def summary(self) -> str:
        gains = self.having("better")
        if self.model.one_valued or not gains:
            return self.drawback or STANDINGS["same"][0]
        rest = f", but {self.drawback}" if self.drawback else ", with no clear loss"
        return f"improves {_named(gains)}{rest}"


def _leading(figures: list[Figure]) -> tuple[list[Figure], list[Figure]]:
    """Those of all rows with the first gap, and the other gaps."""
    shown = sum(not figure.columns for figure in figures) + 1
    return figures[:shown], figures[shown:]


def _named(figures: list[Figure]) -> str:
    """With their sizes, since in many rows even a trifle is beyond chance."""
    first, others = _leading(figures)
    names = [f"{f.name} ({METRICS[f.metric].shift(f.after.change).text})" for f in first]
    return series(names + [counted(len(others), "more gap")] * bool(others))


def _candidates(result: CompareResult) -> list[Changes]:
    return [Changes.of(model, result.models[0]) for model in result.models[1:]]


def subject(spec: CompareSpec) -> str:
    baseline, *candidates = (quoted(model.name) for model in spec.models)
    return (
        f"{series(candidates)} {'are' if candidates[1:] else 'is'} set beside the baseline, "
        f"{baseline}. The outcome is favorable where {favorable(spec.outcome)}."
        + f" Rates are weighted by {spec.weight}." * bool(spec.weight)
        + f" Each row stands for as many people as {spec.count} says." * bool(spec.count)
        + f" Rows with the same {spec.id_column} are one person's." * bool(spec.id_column)
    )


def headline(result: CompareResult) -> tuple[str, Tone]:
    line, tone = _of_checks(result) if result.checks else _of_changes(result)
    if result.incomplete:
        line += ", leaving aside many rows that lack some model's value"
    return line + _shift(result), tone


def _shift(result: CompareResult) -> str:
    """Gaps close by themselves as a model nears selecting everybody, or nobody."""
    rates = {
        each.model.name: each.model.metrics["selection_rate"]
        for each in _candidates(result)
        if not each.model.one_valued
        and (_status(result, each) == "pass" if result.checks else each.having("better"))
    }
    shifts = {name: abs(rate.change.value or 0) for name, rate in rates.items()}
    if max(shifts.values(), default=0) < LARGE_SHIFT:
        return ""
    name, old = max(shifts, key=shifts.__getitem__), result.models[0].metrics["selection_rate"]
    return f"; {quoted(name)} selects {percent(rates[name]).text} in place of {percent(old).text}"


def _status(result: CompareResult, candidate: Changes) -> str:
    return worst_status(c.status for c in result.checks if c.model == candidate.model.name)


def _each(names: dict[str, str], verbs: dict[str, tuple[str, str]]) -> str:
    """`“a” and “b” fail a check; “c” passes`, from each name's key among the verbs."""
    alike = {key: [quoted(name) for name in names if names[name] == key] for key in verbs}
    return "; ".join(
        f"{series(some)} {verbs[key][len(some) > 1]}" for key, some in alike.items() if some
    )


def _of_changes(result: CompareResult) -> tuple[str, Tone]:
    candidates = _candidates(result)
    standings = {each.model.name: each.standing for each in candidates}
    what = _each(standings, STANDINGS)
    if len(candidates) == 1:
        what = f"{quoted(candidates[0].model.name)} {candidates[0].summary}"
    tone: Tone = "concern" if set(standings.values()) <= {"one-valued", "loses"} else "neutral"
    return f"Against {quoted(result.models[0].name)}, {what}", tone


def _of_checks(result: CompareResult) -> tuple[str, Tone]:
    candidates, status = _candidates(result), worst_status(each.status for each in result.checks)
    is_flawless = status == "pass" and not any(each.drawback for each in candidates)
    tones: dict[str, Tone] = {"fail": "concern", "inconclusive": "inconclusive", "pass": "neutral"}
    tone = "clear" if is_flawless and not result.incomplete else tones[status]
    if len(candidates) > 1:
        return _of_many_checked(result, candidates), tone
    (only,), some = candidates, checks.having(result.checks, status)
    name, share = quoted(only.model.name), checks.share_of(some, result.checks)
    if status == "fail":
        return f"{name} fails {share}: {checks.clause(some[0])}", tone
    line = f"{name} passes {share}"
    if status == "inconclusive":
        line = f"Inconclusive: {name} neither passes nor fails {share}"
    if only.drawback:
        line += f"{', but' if status == 'pass' else ', and'} it {only.drawback}"
    return line, tone


def _of_many_checked(result: CompareResult, candidates: list[Changes]) -> str:
    standings = {}
    for each in candidates:
        if (status := _status(result, each)) == "pass" and each.drawback:
            status = "worse" if each.having("worse") else "doubtful"
        standings[each.model.name] = status
    verbs = {
        "fail": ("fails a check", "fail a check"),
        "inconclusive": ("has an inconclusive check", "have an inconclusive check"),
        "worse": ("passes, but is worse in some figure", "pass, but are worse in some figure"),
        "doubtful": ("passes, but may be worse in some figure", "pass, but may be worse in some"),
        "pass": ("passes every check", "pass every check"),
    }
    return _each(standings, verbs)


def finding(spec: CompareSpec, result: CompareResult) -> Iterator[str]:
    if result.checks:
        yield " ".join(checks.sentences(result.checks))
    if result.incomplete:
        yield result.incomplete
    candidates = _candidates(result)
    for each in candidates[:TOLD]:
        yield " ".join(_paragraph(each, result.models[0]))
    if len(candidates) > TOLD:
        yield f"The tables have {counted(len(candidates) - TOLD, 'more candidate')}."
    if uncut := [quoted(model.name) for model in spec.models if not model.prediction]:
        yield (
            f"There is only a score for {series(uncut)}, so “selected” means a score on the "
            "favorable side of its median. Gaps at another threshold may differ."
        )
    yield (
        "A change is called better or worse only if it is beyond chance after allowing for every "
        "candidate, figure and attribute. No clear change does not mean that there is none, and "
        "a better gap may still be a wide one."
    )


def _paragraph(changes: Changes, baseline: ModelResult) -> Iterator[str]:
    model, rate = changes.model, changes.model.metrics["selection_rate"]
    yield f"{quoted(model.name)} selects {percent(rate).text}"
    if model.changed is None:
        yield "of all, by another kind of rule than the baseline's."
    else:
        old, changed = percent(baseline.metrics["selection_rate"]), percent(model.changed)
        yield f"against the baseline's {old.text}, and changes {changed.text} of decisions."
    if model.one_valued:
        yield "To give everybody one decision closes gaps, and shows nothing of fairness."
    lists = {
        "Worse": changes.having("worse"),
        "Perhaps worse": changes.doubts,
        "Better": changes.having("better"),
    }
    for word, figures in lists.items():
        first, others = _leading(figures)
        if first:
            more = [f"and so {'are' if others[1:] else 'is'} {counted(len(others), 'more gap')}"]
            yield f"{word}: {'; '.join([f.in_full for f in first] + more * bool(others))}."
    if not any(lists.values()):
        shown, _ = _leading(changes.figures)
        yield from (f"{capital(figure.in_full)}." for figure in shown)
    yield from _groups(model)


def _groups(model: ModelResult) -> Iterator[str]:
    """What a change in a gap hides: who pays for it, and how wide the gap still is."""
    alone = [each for each in model.attributes if len(each.columns) == 1]
    rates = [(g.metrics["selection_rate"].change, g.group) for each in alone for g in each.groups]
    falls = [(c.value, group) for c, group in rates if c.value and c.value < 0 and excludes_zero(c)]
    if falls:
        fall, group = min(falls, key=lambda pair: pair[0])
        size = METRICS["selection_rate"].shift(fall).text
        yield f"The selection rate falls most for {quoted(group)} ({size})."
    for each in alone:
        impact = each.gaps["disparate_impact"]
        if impact.high is not None and impact.high < FOUR_FIFTHS:
            name = checks.measure("disparate_impact", each.columns)
            yield f"The model’s {name} is {ratio(impact)}, which is under four fifths."

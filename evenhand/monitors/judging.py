"""From counts to each period's figures and alerts.

A period is judged from the counts of its windows and the state after the period before, and from
nothing else. So rows that come late are judged as if they had come on time.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from pydantic import Field

from evenhand.analyses.checks import Check
from evenhand.model import Model
from evenhand.monitors.alerts import DRIFT, Episode, spoken
from evenhand.monitors.arrivals import Vocabulary
from evenhand.monitors.baseline import Baseline
from evenhand.monitors.checks import CheckJudge, Judged
from evenhand.monitors.counts import Counts
from evenhand.monitors.coverage import uncovered
from evenhand.monitors.drift import DriftJudge
from evenhand.monitors.groups import Grouped
from evenhand.monitors.resources import (
    ColumnDrift,
    Findings,
    KnownGroup,
    PeriodFigures,
    WindowCheck,
)
from evenhand.monitors.rule import LONGEST, Track
from evenhand.monitors.spec import MonitorSpec
from evenhand.words import counted, series

PERIODS_AT_ONCE = 512


class State(Model):
    checks: dict[str, Track] = Field(default_factory=dict)
    drift: dict[int, Track] = Field(default_factory=dict)
    open: dict[str, Episode] = Field(default_factory=dict)
    groups: dict[int, dict[str, int]] = Field(default_factory=dict)
    """For each attribute, the first period of each group."""
    first: int | None = None


@dataclass
class Judging:
    spec: MonitorSpec
    baseline: Baseline | None
    vocabulary: Vocabulary
    state: State
    current: int
    """The period that has not ended."""
    held: Collection[str] = ()
    """Subjects whose alert has opened in it. They stay open at the usual level, and so do not
    come and go with each row."""
    episodes: list[Episode] = field(init=False)
    """Those that were open, or opened since."""
    findings: Findings = field(default_factory=Findings)

    def __post_init__(self) -> None:
        self.episodes = list(self.state.open.values())
        self._drift = DriftJudge(self.spec, self.baseline) if self.baseline else None

    def periods(self, counts: Counts, start: int) -> Iterator[tuple[int, PeriodFigures]]:
        """Those from `start` on, each leaving its `state`. The counts begin a window earlier."""
        numbers = counts.periods[counts.periods >= start].tolist()
        for at in range(0, len(numbers), PERIODS_AT_ONCE):
            some = numbers[at : at + PERIODS_AT_ONCE]
            yield from self._periods(counts.between(some[0] - LONGEST + 1, some[-1]), len(some))

    def _periods(self, counts: Counts, number: int) -> Iterator[tuple[int, PeriodFigures]]:
        spec, periods = self.spec, counts.periods
        first = len(periods) - number
        grouped = {each: Grouped(spec, self.vocabulary, counts, each) for each in spec.selections}
        judges = []
        for check in spec.checks:
            strict = (periods >= self.current) & (check.model_dump_json() not in self.held)
            parts = spec.covered_by(check)
            judges.append([CheckJudge(check, grouped[each], first, strict) for each in parts])
        for at, period in enumerate(periods[first:].tolist(), first):
            groups = [g for each in grouped.values() for g in each.figures(slice(at, at + 1))]
            figures = PeriodFigures(
                period=spec.calendar.start(period),
                ended=period < self.current,
                rows=int(grouped[0,].tables[at].sum()),
                groups=groups,
                checks=[self._check(place, each, at, period) for place, each in enumerate(judges)],
                drift=self._drifts(counts, period),
            )
            self._remember(period, figures)
            yield period, figures
        self.findings = self._findings(figures, list(grouped.values()))

    def _check(self, place: int, judges: list[CheckJudge], at: int, period: int) -> WindowCheck:
        check: Check = self.spec.checks[place]
        tracks = [self.state.checks.setdefault(f"{place}.{n}", Track()) for n in range(len(judges))]
        judged: list[Judged] = [
            judge.advance(track, at, ended=period < self.current)
            for judge, track in zip(judges, tracks, strict=True)
        ]
        is_open = any(track.is_open for track in tracks)
        cause = next(((e.part.columns, e.message) for e in judged if e.message), None)
        self._follow(check.model_dump_json(), period, is_open, cause)
        worst = check.result([each.part for each in judged]).columns
        shown = next(each for each in judged if each.part.columns == worst)
        if shown.part.status != "fail":
            shown = next((each for each in judged if each.blind), shown)
        return WindowCheck(
            **dict(check),
            **dict(shown.part),
            window=shown.window,
            own=shown.own,
            alerting=is_open,
            blind=shown.blind is not None,
        )

    def _drifts(self, counts: Counts, period: int) -> list[ColumnDrift]:
        if self._drift is None:
            return []
        ended = period < self.current
        strict = not ended and DRIFT not in self.held
        found = list(
            self._drift.advance(self.state.drift, counts, period, ended=ended, strict=strict)
        )
        drifted = sorted((e for e in found if e.alerting), key=lambda e: -(e.at_least or 0))
        cause = None
        if drifted and DRIFT not in self.state.open:
            worst, reference = drifted[0], "baseline" if self.spec.baseline else "plan's data"
            points = 100 * (worst.at_least or 0)
            message = (
                f"{series(repr(each.column) for each in drifted)} no longer looked like the "
                f"{reference}. Over {counted(worst.window, self.spec.period)}, a share of the rows "
                f"in {worst.column!r} had moved by at least {points:.0f} points."
            )
            cause = [each.column for each in drifted], message
        self._follow(DRIFT, period, bool(drifted), cause)
        return found

    def _follow(
        self, subject: str, period: int, is_open: bool, cause: tuple[list[str], str] | None
    ) -> None:
        """One alert stands for all the attributes, or columns, that fail while it is open."""
        if subject in self.state.open and not is_open:
            self.state.open.pop(subject).resolved = period
        elif subject not in self.state.open and cause:
            episode = Episode(subject=subject, opened=period, columns=cause[0], message=cause[1])
            self.state.open[subject] = episode
            self.episodes.append(episode)

    def _remember(self, period: int, figures: PeriodFigures) -> None:
        self.state.first = self.state.first or period
        for place, attribute in enumerate(self.spec.sensitive):
            known = self.state.groups.setdefault(place, {})
            for each in figures.groups:
                if each.columns == [attribute.column] and each.group[0] is not None:
                    known.setdefault(each.group[0], period)

    def _findings(self, latest: PeriodFigures, grouped: list[Grouped]) -> Findings:
        spec, recent = self.spec, grouped[0].span(LONGEST, len(grouped[0].periods) - 1)
        attributes = grouped[: len(spec.sensitive)]
        gaps = list(uncovered(attributes, recent))
        blind = [
            f"For {spoken(each.metric)}: {each.reason}" for each in latest.checks if each.blind
        ]
        blind += [each.sentence for each in gaps if each.is_blind]
        if self.baseline and all(
            e.distance is None for e in latest.drift[: len(self.baseline.features)]
        ):
            blind.append("For drift: The rows are too few, or have none of the columns to compare.")
        return Findings(
            latest=latest.period,
            checks=latest.checks,
            drift=latest.drift,
            recent=[figures for each in grouped for figures in each.figures(recent)],
            groups=[
                KnownGroup(
                    column=spec.sensitive[place].column,
                    group=name,
                    since=spec.calendar.start(since),
                )
                for place, known in self.state.groups.items()
                for name, since in known.items()
            ],
            blind=blind,
            uncovered=[each.sentence for each in gaps if not each.is_blind],
            notes=list(self._notes(attributes, recent)),
        )

    def _notes(self, attributes: list[Grouped], recent: slice) -> Iterator[str]:
        spec, state, latest = self.spec, self.state, int(attributes[0].periods[-1])
        for place, grouped in enumerate(attributes):
            column, tables = grouped.columns[0], grouped.tables[recent].sum(axis=0)
            for name, since in state.groups[place].items():
                if since != state.first and latest - since < LONGEST:
                    yield f"{name[:80]!r} is new in {column!r} since {spec.calendar.name(since)}."
            if unknown := int(tables[-1].sum()):
                yield (
                    f"{column!r} is not known for {unknown:,} of the {tables.sum():,.0f} recent "
                    "rows. The checks leave them out."
                )
            uneven = grouped.uneven_outcomes(recent) if spec.has_errors else None
            yield from filter(None, [grouped.uneven_decisions(recent), uneven])
        columns = self._drift.columns if self._drift else []
        if unsent := [repr(name) for at, name in enumerate(columns) if at not in state.drift]:
            yield f"Drift is not watched in {series(unsent)}, which no row has had."

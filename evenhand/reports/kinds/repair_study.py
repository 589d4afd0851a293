"""The report of a study of repairs."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from evenhand.analyses.repair.conclusion import GUESSING, PLAIN
from evenhand.analyses.repair_study.result import Change, RepairCell, RepairStudyResult, Setting
from evenhand.analyses.repair_study.spec import RepairStudySpec
from evenhand.analyses.result import Estimate
from evenhand.reports.charts import (
    BEFORE,
    MAX_SERIES,
    Axis,
    Chart,
    Guide,
    Item,
    Key,
    Plot,
    Series,
    foremost,
)
from evenhand.reports.evidence import LABELS_STAY, course
from evenhand.reports.kinds.repair import aim, scope
from evenhand.reports.numbers import amount, decimal, signed
from evenhand.reports.report import Report
from evenhand.reports.summaries import EFFECT_CLAUSES, EFFECT_NAMES, effects_by_size
from evenhand.reports.tables import Cell, Table
from evenhand.reports.wording import columns_of, left_to_tables, level, uncapital
from evenhand.words import counted, series

MAX_FEATURES = 4
SIZE = "Research rows"
NOT_ENOUGH = "No research size was shown to be enough"
UNREPAIRED = Key("Other rows, unrepaired", BEFORE.colour, BEFORE.shape)
ARCHIVE, RESEARCH = (
    Key.numbered(0, "Other rows, repaired"),
    Key.numbered(1, "Research rows, repaired"),
)


def report(spec: RepairStudySpec, result: RepairStudyResult) -> Report:
    best: dict[int, RepairCell] = {}
    for cell in sorted(result.cells, key=_rank):
        best.setdefault(cell.research_size, cell)
    return Report(
        title="Study of repairs",
        subject=(
            f"{counted(result.repetitions, 'random split')} at each size, of plans that move "
            f"{aim(spec)}"
        ),
        headline=_headline(spec, result, best),
        tone="adverse" if any(cell.effect == "harm" for cell in best.values()) else "neutral",
        finding=[*_finding(result, best), *scope(spec)],
        charts=[*_by_size(spec, list(best.values())), *_by_supports(result), _times(result)],
        tables=list(_tables(spec, result)),
        made=[("Dataset of runs", result.runs)],
    )


def _rank(cell: RepairCell) -> tuple[int, int, float]:
    """By size, and within a size the best supports first."""
    effect = ("gain", "neither", "harm").index(cell.effect)
    return cell.research_size, effect, cell.archive.recoverability.after.value or 1


def _headline(spec: RepairStudySpec, result: RepairStudyResult, best: dict[int, RepairCell]) -> str:
    effects = {size: cell.effect for size, cell in best.items()}
    if result.version == 1 and "harm" not in effects.values():
        size = result.smallest_helpful_size
        return f"The repair helps from {size:,} research rows" if size else NOT_ENOUGH
    found = effects_by_size(effects, "research rows")
    text = f"The repair {found}" if found else NOT_ENOUGH
    gains = [cell.archive.recoverability.after.value or 0 for cell in best.values() if cell.helps]
    if min(gains, default=0) > PLAIN:
        text += ", but the group can still be told"
    if sizes := [f"{size:,}" for size, cell in best.items() if _harms_some(cell, result)]:
        text += f"; at {series(sizes)} rows it makes some groups easier to tell"
    if _harmful_grids(result, best):
        text += "; with some supports it does harm"
    if spec.given and found:
        text = f"Among people alike in {columns_of(spec.given)}, {uncapital(text)}"
    return text


def _harms_some(cell: RepairCell, result: RepairStudyResult) -> bool:
    """Whether most splits show a harm that the mean hides."""
    most = (cell.splits_worse_for_some or 0) > max(result.repetitions / 2, 1)
    return most and cell.effect != "harm"


def _harmful_grids(result: RepairStudyResult, best: dict[int, RepairCell]) -> list[RepairCell]:
    """The cells that do harm at a size where other supports do not."""
    return [c for c in result.cells if c.effect == "harm" != best[c.research_size].effect]


def _finding(result: RepairStudyResult, best: dict[int, RepairCell]) -> Iterator[str]:
    yield (
        "Each plan learned from a research set and was judged on the other rows, by its "
        "recoverability: how well a model can tell the group from the features, where 0.5 is "
        "guessing and 1 is certainty."
    )
    # Each size at which the effect changes, the last that does harm, and the largest.
    runs = [list(run) for _, run in groupby(best, lambda size: best[size].effect)]
    last_harm = [size for size, cell in best.items() if cell.effect == "harm"][-1:]
    last_harm += [size for size, cell in best.items() if _harms_some(cell, result)][-1:]
    for size in sorted({*(run[0] for run in runs), *last_harm, max(best)}):
        yield _describe(best[size], result)
    if harmful := _harmful_grids(result, best):
        worst = max(harmful, key=lambda cell: cell.archive.recoverability.difference.value or 0)
        yield _describe(worst, result)
    if result.repetitions == 1:
        yield "One split cannot tell a change in recoverability from noise."
    elif any(cell.helps for cell in result.cells):
        yield (
            "Only the listed sizes were tried. To help is to lower recoverability, as a mean over "
            "the groups, not to remove it."
        )
    yield LABELS_STAY


def _describe(cell: RepairCell, result: RepairStudyResult) -> str:
    before, after = cell.archive.recoverability.before, cell.archive.recoverability.after
    text = f"With {cell.research_size:,} rows"
    if isinstance(cell.supports, int):
        text += f" and {cell.supports:,} supports"
    if before.value is None or after.value is None:
        return f"{text} it is undefined. {after.reason or before.reason}"
    text += f" it {course(before.value, after.value)} on average: {EFFECT_CLAUSES[cell.effect]}."
    if cell.splits_worse and cell.effect != "harm" and result.repetitions > 1:
        text += f" It rose in {cell.splits_worse:,} of the {result.repetitions:,} splits."
    if cell.splits_unchanged:
        text += (
            f" In {counted(cell.splits_unchanged, 'split')} these rows showed no difference beyond "
            "chance, so the plan changed nothing."
        )
    if _harms_some(cell, result):
        text += f" For some group it clearly rose in {cell.splits_worse_for_some:,} splits."
    return text


def _curve(key: Key, x: Sequence[float], estimates: Sequence[Estimate]) -> Series:
    y, low, high = zip(*((each.value, each.low, each.high) for each in estimates), strict=True)
    return Series(key, x, y, low=low, high=high)


def _by_size(spec: RepairStudySpec, cells: list[RepairCell]) -> Iterator[Chart]:
    sizes = [cell.research_size for cell in cells]

    def plot(title: str, axis: Axis, research: list[Change], archive: list[Change]) -> Plot:
        lines = [
            _curve(UNREPAIRED, sizes, [each.before for each in archive]),
            _curve(RESEARCH, sizes, [each.after for each in research]),
            _curve(ARCHIVE, sizes, [each.after for each in archive]),
        ]
        return Plot(title, Axis.spanning(SIZE, sizes), axis, lines)

    caption = f"Means over the splits, with {level(spec.confidence)} intervals."
    if len(spec.supports) > 1:
        caption += " Each size has its best number of supports."
    yield Chart(
        "Recoverability by research size",
        f"{caption} The research rows flatter a plan, since it learned from them.",
        [
            plot(
                "",
                Axis("Recoverability", decimal, guide=Guide(GUESSING, "Guessing")),
                [cell.research.recoverability for cell in cells],
                [cell.archive.recoverability for cell in cells],
            )
        ],
    )
    features = cells[-1].archive.features
    drawn = foremost(
        range(len(features)), lambda at: features[at].kld.before.value or 0, MAX_FEATURES
    )
    yield Chart(
        "Each feature’s divergence between groups",
        "The Kullback-Leibler divergence, which is 0 where the groups are alike."
        + left_to_tables(len(drawn), len(features), "features that differed most"),
        [
            plot(
                features[at].column,
                Axis("Divergence", decimal, (0,)),
                [cell.research.features[at].kld for cell in cells],
                [cell.archive.features[at].kld for cell in cells],
            )
            for at in drawn
        ],
    )


def _spread(values: Sequence[Item]) -> list[Item]:
    """As many as can be told apart, evenly spaced and with both ends."""
    last = len(values) - 1
    places = {round(step * last / (MAX_SERIES - 1)) for step in range(MAX_SERIES)}
    return [values[place] for place in sorted(places)]


def _by_supports(result: RepairStudyResult) -> Iterator[Chart]:
    cells = {(c.research_size, c.supports): c for c in result.cells if isinstance(c.supports, int)}
    supports = sorted({count for _, count in cells if isinstance(count, int)})
    if len(supports) < 2:
        return
    every_size = sorted({size for size, _ in cells})
    sizes = _spread(every_size)

    def plot(title: str, measure: str, read: Callable[[RepairCell], Estimate]) -> Plot:
        lines = [
            _curve(
                Key.numbered(at, f"{size:,} research rows"),
                supports,
                [read(cells[size, count]) for count in supports],
            )
            for at, size in enumerate(sizes)
        ]
        return Plot(title, Axis.spanning("Supports", supports), Axis(measure, decimal), lines)

    def divergence(at: int) -> Callable[[RepairCell], Estimate]:
        return lambda cell: cell.archive.features[at].kld.after

    features = result.cells[0].archive.features
    drawn = foremost(
        range(len(features)), lambda at: features[at].kld.before.value or 0, MAX_FEATURES - 1
    )
    yield Chart(
        "By the number of supports",
        "The other rows, after the repair. Lower is better."
        + left_to_tables(len(sizes), len(every_size), "evenly chosen sizes")
        + left_to_tables(len(drawn), len(features), "features that differed most"),
        [
            plot("All features", "Recoverability", lambda cell: cell.archive.recoverability.after),
            *(plot(features[at].column, "Divergence", divergence(at)) for at in drawn),
        ],
    )


def _times(result: RepairStudyResult) -> Chart:
    timings = sorted(result.timings, key=lambda timing: timing.research_size)
    choices = _spread(list(dict.fromkeys(timing.supports for timing in result.timings)))

    def plot(title: str, step: str) -> Plot:
        lines = []
        for at, choice in enumerate(choices):
            own = [timing for timing in timings if timing.supports == choice]
            key = Key.numbered(at, f"Supports: {choice}" if choice else "")
            lines.append(
                Series(key, [t.research_size for t in own], [getattr(t, step) for t in own])
            )
        return Plot(title, Axis.spanning(SIZE, lines[0].x), Axis("Seconds", amount, (0,)), lines)

    return Chart(
        "Run times",
        "Medians of processor time, which vary from run to run.",
        [plot("To fit", "fit_seconds"), plot("To repair a million rows", "transform_seconds")],
    )


def _named(setting: Setting) -> dict[str, Cell]:
    supports: dict[str, Cell] = {"Supports": setting.supports} if setting.supports else {}
    return {SIZE: setting.research_size, **supports}


def _tables(spec: RepairStudySpec, result: RepairStudyResult) -> Iterator[Table]:
    yield Table(
        "Recoverability",
        [
            {
                **_named(cell),
                "Other rows, before": decimal(cell.archive.recoverability.before),
                "Other rows, after": decimal(cell.archive.recoverability.after),
                "Change": signed(cell.archive.recoverability.difference),
                "Research rows, after": decimal(cell.research.recoverability.after),
                "Effect": EFFECT_NAMES[cell.effect],
            }
            for cell in result.cells
        ],
        f"Under each mean is its {level(spec.confidence)} interval. A change between two figures "
        "at the level of guessing is neither gain nor harm.",
        labels=len(_named(result.cells[0])),
    )
    for rows, which, most in (("other", "archive", 40), ("research", "research", 0)):
        yield Table(
            f"Features in the {rows} rows",
            [
                {
                    "Feature": each.column,
                    **_named(cell),
                    "Divergence before": decimal(each.kld.before),
                    "Divergence after": decimal(each.kld.after),
                    "Distance before": decimal(each.distance.before),
                    "Distance after": decimal(each.distance.after),
                    "Damage": decimal(each.damage),
                }
                for cell in result.cells
                for each in getattr(cell, which).features
            ],
            "Damage is the root mean square move in standard deviations or, for a category, the "
            "share of rows changed.",
            most=most,
            labels=1 + len(_named(result.cells[0])),
        )
    yield Table(
        "Run times",
        [
            _named(t)
            | {"Seconds to fit": t.fit_seconds, "Seconds for a million rows": t.transform_seconds}
            for t in result.timings
        ],
        most=0,
    )

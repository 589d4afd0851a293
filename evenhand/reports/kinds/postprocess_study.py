"""The report of a study of post-processors."""

from collections.abc import Iterator

from evenhand.analyses.postprocess_study.result import (
    PostprocessCell,
    PostprocessStudyResult,
    Setting,
)
from evenhand.analyses.postprocess_study.spec import PostprocessStudySpec
from evenhand.analyses.study import Effect, effect_of
from evenhand.reports import summaries
from evenhand.reports.charts import BEFORE, MAX_SERIES, Axis, Chart, Key, Plot, Series
from evenhand.reports.kinds.postprocess.wording import (
    BASELINES,
    CHARTED,
    COSTLY,
    RIVAL_GAPS,
    judged_by,
    setting,
)
from evenhand.reports.metrics import METRICS, RULE_RATES
from evenhand.reports.numbers import amount, change, percent, points
from evenhand.reports.report import Report
from evenhand.reports.summaries import EFFECT_CLAUSES, EFFECT_NAMES, effects_by_size, lopsided
from evenhand.reports.tables import Cell, Table
from evenhand.reports.wording import capital, left_to_tables, level, quoted
from evenhand.tables import describe_group
from evenhand.words import counted, series

BASELINE = "baseline"

BySize = dict[int, PostprocessCell]


def report(spec: PostprocessStudySpec, result: PostprocessStudyResult) -> Report:
    # Solvers give the same scores, so the first one's cells speak for a method.
    methods: dict[str, BySize] = {}
    for cell in sorted(result.cells, key=lambda cell: cell.train_rows):
        methods.setdefault(cell.method or BASELINE, {}).setdefault(cell.train_rows, cell)
    most = max(baselines := methods.pop(BASELINE))
    return Report(
        title="Study of post-processors",
        subject=f"{counted(result.repetitions, 'random split')} at each training size. "
        + setting(spec, only_a_band=spec.methods == ["reject_option"]),
        headline=_headline(result, methods, most),
        finding=list(_finding(result, baselines[most], methods)),
        charts=list(_charts(spec, result)),
        tables=list(_tables(spec, result)),
        made=[("Dataset of runs", result.runs)],
    )


def _effect(cell: PostprocessCell, metric: str) -> Effect:
    summary = cell.metrics[metric]
    return effect_of(summary.shift, repetitions=summary.repetitions)


def _lopsided(result: PostprocessStudyResult, cell: PostprocessCell) -> str | None:
    selected = cell.metrics.get("selection_rate")
    return lopsided(selected.mean if selected else None, result.base_rate)


def _headline(result: PostprocessStudyResult, methods: dict[str, BySize], most: int) -> str:
    gap = judged_by(result.rule)
    largest = {method: cells[most] for method, cells in methods.items()}
    text = _tally([_effect(cell, gap) for cell in largest.values()], METRICS[gap].noun)
    text += f", at {most:,} training rows"
    if result.version == 1:
        return text
    harms = [
        (quoted(method), size)
        for method, cells in methods.items()
        for size, cell in cells.items()
        if _effect(cell, gap) == "harm"
    ]
    if harms:
        first, *others = dict.fromkeys(method for method, _ in harms)
        sizes = series(f"{size:,}" for method, size in harms if method == first)
        also = f", and {series(others)} {'does' if len(others) == 1 else 'do'} harm too"
        return (
            f"The method {first} does harm: it widens the {METRICS[gap].noun} at {sizes} training "
            f"rows{also if others else ''}"
        )
    for method, cell in largest.items():
        if verdict := _lopsided(result, cell):
            selected = percent(cell.metrics["selection_rate"].mean)
            return (
                f"The method {quoted(method)} {verdict}: its selection rate is {selected}, at "
                f"{most:,} training rows"
            )
    for method, cell in largest.items():
        cost = cell.metrics["inaccuracy"].shift.value or 0
        if cost > COSTLY and _effect(cell, "inaccuracy") == "harm":
            return f"{text}, but {quoted(method)} costs {points(cost)} of accuracy"
        if failed := sum(cell.failures.values()):
            return f"{text}, but {quoted(method)} gave no sound fit in {counted(failed, 'split')}"
    return text


def _tally(effects: list[Effect], gap: str) -> str:
    moves = [("narrow", effects.count("gain")), ("widen", effects.count("harm"))]
    moves = [(verb + "s" * (count == 1), count) for verb, count in moves if count]
    if not moves:
        return f"No method clearly changes the {gap}"
    (verb, count), *others = moves
    which = f"{count} of {len(effects)} methods {verb}"
    if count == len(effects):
        which = f"{'Every' if count > 1 else 'The'} method {verb.removesuffix('s')}s"
    return f"{which} the {gap}" + "".join(f" and {n} {verb} it" for verb, n in others)


def _finding(
    result: PostprocessStudyResult, baseline: PostprocessCell, methods: dict[str, BySize]
) -> Iterator[str]:
    gap = judged_by(result.rule)

    def figures(cell: PostprocessCell) -> str:
        text = (
            f"the gap averages {points(cell.metrics[gap].mean)} and "
            f"{percent(cell.metrics['inaccuracy'].mean)} of decisions are wrong."
        )
        if verdict := _lopsided(result, cell):
            text += f" It {verdict}, so a small gap says little."
        return text

    yield (
        f"The largest size is {baseline.train_rows:,} training rows. There, with the baseline, "
        f"{BASELINES[result.baseline]}, {figures(baseline)} Gaps are in percentage points (pts)."
    )
    for method, cells in methods.items():
        summary = (cell := cells[baseline.train_rows]).metrics[gap]
        text = f"With {quoted(method)} the gap is undefined at that size. {summary.reason}"
        if summary.mean is not None:
            text = (
                f"With {quoted(method)}, {figures(cell)} The gap’s change of "
                f"{change(summary.shift.value)} is {EFFECT_CLAUSES[_effect(cell, gap)]}."
            )
        if widened := [
            f"the {METRICS[other].noun} ({change(cell.metrics[other].shift.value)})"
            for other in RIVAL_GAPS
            if other != gap and _effect(cell, other) == "harm"
        ]:
            text += f" It widens {series(widened)}."
        effects = {size: _effect(cell, gap) for size, cell in cells.items()}
        if len(cells) > 1 and (course := effects_by_size(effects, "training rows")):
            text += f" Judged by the {METRICS[gap].noun}, it {course}."
        if failing := [f"{size:,}" for size, cell in cells.items() if cell.failures]:
            text += f" At {series(failing)} rows, splits with no sound fit are left out."
        yield text


def _arm(spec: PostprocessStudySpec, found: Setting) -> str:
    if found.method is None:
        return BASELINE
    return found.method + (f", {found.solver}" if found.solver and len(spec.solvers) > 1 else "")


def _charts(spec: PostprocessStudySpec, result: PostprocessStudyResult) -> Iterator[Chart]:
    cells = sorted(result.cells, key=lambda cell: cell.train_rows)
    arms = list(dict.fromkeys(_arm(spec, cell) for cell in cells if cell.method))
    keys = {arm: Key.numbered(place, capital(arm)) for place, arm in enumerate(arms[:MAX_SERIES])}
    with_baseline = {BASELINE: Key("Baseline", BEFORE.colour, BEFORE.shape), **keys}
    sizes = Axis.spanning("Training rows", [cell.train_rows for cell in cells])

    def curves(measure: str) -> Plot:
        title, style = METRICS[measure].with_symbol, METRICS[measure].style
        lines = []
        for arm, key in with_baseline.items():
            own = [cell for cell in cells if _arm(spec, cell) == arm]
            lines.append(
                summaries.curve(key, [c.train_rows for c in own], [c.metrics[measure] for c in own])
            )
        gap = style is points
        return Plot(
            title,
            sizes,
            Axis("Percentage points" if gap else "Share of test rows", style, (0,) * gap),
            lines,
        )

    yield Chart(
        "Fairness and accuracy by training size",
        "Means over the splits, on the rows that were not trained on; upright lines join the "
        "quartiles. Lower is better in each panel."
        + left_to_tables(len(keys), len(arms), "first methods"),
        [curves(measure) for measure in dict.fromkeys((judged_by(result.rule), *CHARTED))],
    )

    def times(step: str) -> Plot:
        lines = []
        for arm, key in keys.items():
            own = sorted(
                (t for t in result.timings if _arm(spec, t) == arm), key=lambda t: t.train_rows
            )
            lines.append(
                Series(
                    key,
                    [t.train_rows for t in own],
                    [1e3 * getattr(t, f"{step}_seconds") for t in own],
                )
            )
        title = "To fit" if step == "fit" else "To decide the other rows"
        return Plot(title, sizes, Axis("Milliseconds", amount, (0,)), lines)

    yield Chart(
        "Run times",
        "Medians of processor time, which vary from run to run.",
        [times("fit"), times("transform")],
    )


def _tables(spec: PostprocessStudySpec, result: PostprocessStudyResult) -> Iterator[Table]:
    def named(found: Setting) -> dict[str, Cell]:
        return {"Method": _arm(spec, found), "Training rows": found.train_rows}

    gap = judged_by(result.rule)
    yield Table(
        "Means over the splits",
        [
            named(cell)
            | {
                METRICS[m].with_symbol: summaries.mean(cell.metrics[m], METRICS[m].style)
                for m in dict.fromkeys((gap, *CHARTED, "auc", "selection_rate"))
                if m in cell.metrics
            }
            | {
                f"Change in the {METRICS[gap].noun}": change(cell.metrics[gap].shift)
                if cell.method
                else None,
                "Effect": EFFECT_NAMES[_effect(cell, gap)] if cell.method else None,
            }
            for cell in result.cells
        ],
        f"The change is from the baseline on the same splits, with its {level(spec.confidence)} "
        "interval.",
        labels=2,
    )
    yield Table(
        "Rates by group",
        [
            named(cell)
            | {"Group": describe_group(each.group)}
            | {
                METRICS[rate].name: percent(getattr(each, rate))
                for rate in dict.fromkeys((*RULE_RATES[gap], "selection_rate", "tpr", "fpr"))
            }
            for cell in sorted(result.cells, key=lambda cell: -cell.train_rows)
            for each in cell.groups
        ],
        "Means over the splits. In a single split, chance can set the groups further apart.",
        most=24,
        labels=3,
    )
    yield Table(
        "Runs with no sound fit",
        [
            named(cell) | {"Runs": count, "Why": why}
            for cell in result.cells
            for why, count in sorted(cell.failures.items())
        ],
    )
    yield Table(
        "Every summary",
        [
            named(cell) | {"Metric": metric} | summaries.in_full(summary)
            for cell in result.cells
            for metric, summary in sorted(cell.metrics.items())
        ],
        most=0,
    )
    yield Table(
        "Run times",
        [
            named(each)
            | {
                "Test rows": each.test_rows,
                "Seconds to fit": each.fit_seconds,
                "Seconds to decide": each.transform_seconds,
            }
            for each in result.timings
        ],
        most=0,
    )

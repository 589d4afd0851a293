"""Fit the candidates, choose one on the searched rows, and judge it on the others."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import polars as pl

from evenhand.analyses.alternatives.choice import best_within, doubt, frontier, screened
from evenhand.analyses.alternatives.giveaways import refuse_giveaways
from evenhand.analyses.alternatives.judging import Judgement
from evenhand.analyses.alternatives.reliance import Fitted, leaves, reliance
from evenhand.analyses.alternatives.result import AlternativesResult, Chosen, Method, Point
from evenhand.analyses.alternatives.sample import Sample
from evenhand.analyses.alternatives.spec import AlternativesSpec
from evenhand.analyses.alternatives.units import FEW_DROPPED, MANY_FEATURES, Part, Search
from evenhand.analyses.kind import Task
from evenhand.methods.alternatives.rules import Family
from evenhand.methods.alternatives.search import constrained, gaps_alone, plain, reweighed
from evenhand.methods.alternatives.training import Candidate, Training
from evenhand.methods.learners.models import Predictor
from evenhand.plans.alternatives import AlternativesPlan

NOT_A_PROBABILITY = (
    "`adjusted_score` ranks rows, and is favorable above 0.5. It is not the chance of the outcome."
)


def search(task: Task[AlternativesSpec], unit: Search) -> Part:
    sample = Sample(task)
    if unit.method == "plain":
        refuse_giveaways(sample, task.random(2))
    dropped = unit.dropped if unit.suspect is None else _suspects(sample)[unit.suspect]
    training = _training(sample, dropped)
    points = [
        Point(model=family, method=unit.method, dropped=dropped, aim=aim, **figures._asdict())
        for family in unit.models
        for aim, figures, _ in _candidates(training, unit.method, family, task.spec.max_gap)
    ]
    return Part(points=points)


def choose(task: Task[AlternativesSpec], parts: Sequence[Part]) -> AlternativesResult:
    spec, sample = task.spec, Sample(task)
    found = [point for part in parts for point in part.points]
    usual = max((p for p in found if p.method == "plain"), key=lambda point: point.accuracy)
    points = [
        screened(point, usual, sample.training).model_copy(update={"candidate": number})
        for number, point in enumerate(found, 1)
    ]
    ordinary = {point.model: point for point in points if point.method == "plain"}

    @cache
    def fitted(candidate: int) -> Fitted:
        return _refit(sample, points[candidate - 1])

    if sample.today is None:
        baseline = ordinary[usual.model]
        before = fitted(baseline.candidate).decide(sample.held_out_values)
    else:
        figures = sample.rates.figures(sample.today[sample.searched], sample.training.outcome)
        baseline, before = Point(method="today", **figures._asdict()), sample.today[sample.held_out]
    front = list(frontier(points))
    best = best_within(spec.limit, front, baseline)
    after = fitted(best.candidate).decide(sample.held_out_values) if best else before
    judgement = Judgement(sample, before, after, task.outputs)

    chosen = plan = None
    if best:
        model, judged = fitted(best.candidate), judgement.of(1, best)
        reference = fitted(ordinary[best.model].candidate)
        features, proxies = reliance(sample, reference, model, task.random(1))
        limited = judged.accuracy.change if spec.max_gap is None else judged.gap
        chosen = Chosen(
            **dict(judged),
            limit=spec.limit.status_of(limited),
            narrower=(judged.gap.change.high or 0) < 0,
            groups=judgement.groups(),
            features=features,
            proxies=proxies,
            leaves=leaves(sample, model) if best.model == "tree" else None,
        )
        plan = task.outputs.plan(
            _plan(sample, model.predictor, best), sample.rows.table, spec.sensitive
        )

    labels = sample.rows.groups.labels
    return AlternativesResult(
        rows=sample.rows.table.rows,
        notes=list(_notes(sample, baseline)),
        searched_rows=len(sample.searched),
        held_out_rows=len(sample.held_out),
        selection_rate=sample.selection_rate,
        left_out=[labels[code] for code in np.setdiff1d(range(len(labels)), sample.rates.groups)],
        baseline=judgement.of(0, baseline),
        doubt=doubt(baseline, usual, len(sample.searched)),
        frontier=front,
        chosen=chosen,
        candidates=points,
        tried=task.outputs.composed(_tried(points, front, best), name="tried"),
        plan=plan,
    )


def _suspects(sample: Sample) -> list[str]:
    gaps = np.bincount(sample.origins, gaps_alone(sample.training))
    return [sample.spec.features[place] for place in np.argsort(-gaps, kind="stable")]


def _training(sample: Sample, dropped: str | None) -> Training:
    return sample.training.without(~sample.columns(dropped)) if dropped else sample.training


def _candidates(
    training: Training, method: Method, family: Family, max_gap: float | None
) -> list[Candidate]:
    if method == "constrained":
        return constrained(training, family, max_gap)
    return [(reweighed if method == "reweighed" else plain)(training, family)]


def _refit(sample: Sample, point: Point) -> Fitted:
    """A unit on another machine may have rounded otherwise, so the nearest candidate is taken."""
    assert point.model and point.method != "today"
    training = _training(sample, point.dropped)
    again = _candidates(training, point.method, point.model, sample.spec.max_gap)
    wanted = point.accuracy, point.gap, point.selection_rate
    same = min(again, key=lambda each: float(np.abs(np.subtract(each.figures, wanted)).sum()))
    return Fitted(Predictor.of(training.encoding, same.model()), sample.columns(point.dropped))


def _plan(sample: Sample, predictor: Predictor, point: Point) -> AlternativesPlan:
    kept = [p for p, name in enumerate(sample.spec.features) if name != point.dropped]
    return AlternativesPlan(
        seed=sample.spec.seed,
        features=[sample.features[place] for place in kept],
        ranges=[sample.ranges[place] for place in kept],
        fills=[sample.fills[place] for place in kept],
        new_values=sample.spec.new_values,
        predictor=predictor,
        notes=[NOT_A_PROBABILITY],
    )


def _tried(points: Sequence[Point], front: Sequence[Point], best: Point | None) -> pl.DataFrame:
    kinds = {"dropped": pl.String, "aim": pl.Float64, "ruled_out": pl.String}
    frame = pl.DataFrame([point.model_dump() for point in points], schema_overrides=kinds)
    return frame.with_columns(
        on_frontier=pl.col("candidate").is_in([point.candidate for point in front]),
        chosen=pl.col("candidate") == (best.candidate if best else 0),
    )


def _notes(sample: Sample, baseline: Point) -> Iterator[str]:
    yield from sample.notes()
    if len(sample.features) > MANY_FEATURES:
        yield (
            f"Of the {len(sample.features):,} features, only the {FEW_DROPPED} that make the "
            "widest gap alone were each dropped in turn."
        )
    if baseline.method == "today" and baseline.accuracy < 0.5:
        yield "Today's model is wrong more often than right. Check which side is favorable."
    if sample.spec.score:
        is_given = isinstance(sample.spec.selection_rate, float)
        where = "meets `selection_rate`" if is_given else "is most accurate"
        yield (
            f"Today's score was cut where it {where}, which selects "
            f"{baseline.selection_rate:.1%}. To use your own cut, give it as a `prediction`."
        )

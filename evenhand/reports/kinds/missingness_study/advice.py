"""The recommendation in words, with its price, or why the evidence gives none."""

from collections.abc import Iterator

from evenhand.analyses.missingness_study.result import (
    CONSTANT_FILLS,
    FEW_TEST_ROWS,
    MIN_REPETITIONS,
    Combination,
    MissingnessStudyResult,
    Obstacle,
    Recommendation,
)
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.reports.kinds.missingness_study.names import (
    MITIGATIONS,
    MODELS,
    TREATMENTS,
    treatment_name,
)
from evenhand.reports.metrics import METRICS
from evenhand.reports.numbers import decimal, points
from evenhand.reports.wording import moved, quoted
from evenhand.words import series

# So much added to the other gap belongs in the headline.
SIDE_EFFECT = 0.03
OBSTACLES: dict[Obstacle, str] = {
    "leak": "a feature gives the outcome away",
    "few_repetitions": f"that takes at least {MIN_REPETITIONS} repetitions",
    "few_rows": f"that takes two groups with {FEW_TEST_ROWS} rows in a test set",
    "no_useful_model": "each model at times gave no figure or decided nearly everyone alike, or "
    "did not clearly beat chance",
    "nothing_to_compare": "no two treatments or mitigations both gave a useful model",
    "too_costly": "whatever is clearly better in one way is too much worse in another, or under "
    "one kind of holes",
    "no_clear_gain": "nothing beats the plainest treatment by enough to matter, once the luck of "
    "the splits and of who is in the data is allowed for",
}


def headline(spec: MissingnessStudySpec, result: MissingnessStudyResult) -> str:
    if not (advice := result.recommendation):
        return "The evidence gives no recommendation"
    new, old = advice.combination, advice.instead_of
    metric = spec.rule if advice.gain == "gap" else spec.objective
    ends = (old.gap, new.gap) if advice.gain == "gap" else (old.objective, new.objective)
    style, noun = METRICS[metric].style, METRICS[metric].noun
    model = f", with {MODELS[new.model]}" * (len(spec.models) > 1)
    text = (
        f"Recommended: {_steps(new)}{model}. That takes {'the ' * (metric != 'accuracy')}{noun} "
        f"from {style(ends[0].value)} to {style(ends[1].value)}"
    )
    lost = (old.accuracy.value or 0) - (new.accuracy.value or 0)
    text += f", for {points(lost)} of accuracy" * (lost >= 0.0005)
    if old.other_gap is not None and (new.other_gap or 0) - old.other_gap >= SIDE_EFFECT:
        text += f", but widens the {METRICS[spec.other_rule].noun} to {points(new.other_gap)}"
    if unjudged := _unjudged(result):
        text += f" (the gap leaves out {unjudged})"
    return text


def _unjudged(result: MissingnessStudyResult) -> str:
    groups = [each.group for each in result.groups if each.used and each.group not in result.judged]
    return series(map(quoted, groups)) if groups else ""


def finding(spec: MissingnessStudySpec, result: MissingnessStudyResult) -> Iterator[str]:
    if advice := result.recommendation:
        yield _comparison(spec, advice)
        if caveats := " ".join(_caveats(spec, result, advice)):
            yield caveats
    elif result.obstacle:
        yield f"Nothing is recommended: {OBSTACLES[result.obstacle]}."
    yield from _cost_of_fairness(spec, result)


def _steps(combination: Combination) -> str:
    step = f"fill by {treatment_name(combination)}"
    if combination.treatment == "listwise":
        step = "drop the rows with holes"
    mitigated = f", and use {MITIGATIONS[combination.mitigation]}"
    return step + mitigated * (combination.mitigation != "none")


def _comparison(spec: MissingnessStudySpec, advice: Recommendation) -> str:
    new, old = advice.combination, advice.instead_of
    figures = {
        spec.rule: (old.gap.value, new.gap.value),
        spec.objective: (old.objective.value, new.objective.value),
        "accuracy": (old.accuracy.value, new.accuracy.value),
        spec.other_rule: (old.other_gap, new.other_gap),
        "selection_rate": (old.selection_rate, new.selection_rate),
    }
    changes = [
        f"{'the ' * (name != 'accuracy')}{METRICS[name].noun} "
        + moved(METRICS[name].style(before), METRICS[name].style(after))
        for name, (before, after) in figures.items()
        if before is not None and after is not None
    ]
    pooled = ", averaged over the kinds of holes" * (new.mechanism is None)
    return (
        f"The plainest choice is to {_steps(old)}. Against that, for {MODELS[new.model]} on "
        f"{new.test_set} test rows{pooled}, {series(changes, most=len(changes))}."
    )


def _caveats(
    spec: MissingnessStudySpec, result: MissingnessStudyResult, advice: Recommendation
) -> Iterator[str]:
    new = advice.combination
    if advice.as_good:
        others = series((TREATMENTS[each] for each in advice.as_good), most=6, last="or")
        yield f"As far as the study can tell, {others} does as well as {treatment_name(new)}."
    if new.test_set == "imputed" and "listwise" in spec.treatments and not spec.observed:
        yield "Dropping rows was no candidate, since it decides nothing for a person with a hole."
    uses_group = new.treatment not in ("listwise", *CONSTANT_FILLS)
    if uses_group or new.mitigation in ("thresholds", "repair"):
        yield "The recommendation needs each person’s group when deciding, which law may forbid."
    if new.treatment == "regression" and any(each.edges is None for each in result.distributions):
        yield (
            "The study draws a missing category by its probabilities. A plan fills in the "
            "likeliest, which can differ more between groups, so audit the model that it feeds."
        )
    if new.treatment == "multiple":
        yield "Evenhand imputes several times only for audits, and makes no plan of that."
    if new.mitigation == "alternatives":
        yield "The alternative reads no group, but works through the features that stand in for it."
    if unjudged := _unjudged(result):
        yield f"These gaps leave out {unjudged}, with too few test rows."


def _cost_of_fairness(spec: MissingnessStudySpec, result: MissingnessStudyResult) -> Iterator[str]:
    if not any(spec.fairness):
        return
    if spec.observed:
        yield "Nobody knows what the holes hide, so what fairness adds to their error is not known."
    elif costs := [each for each in result.fairness_costs if (each.added.value or 0) > 0]:
        worst = max(costs, key=lambda each: each.added.value or 0)
        after = worst.msie.value or 0
        before = after - (worst.added.value or 0)
        change = moved(decimal(before), decimal(after))
        yield f"Fair fills cost most with {treatment_name(worst)}: the imputation error {change}."
    elif result.fairness_costs:
        yield "No step of fairness raises the imputation error."

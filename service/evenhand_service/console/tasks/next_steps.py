"""What is worth doing after a job, by its kind and by what it found."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from evenhand.resources import Job
from evenhand_service.console.tasks.catalog import TASKS
from evenhand_service.console.tasks.questions import RULE
from evenhand_service.console.tasks.roles import names_a_decision
from evenhand_service.console.tasks.task import Task

Values = Mapping[str, Any]

MAX_STEPS = 3
_FOUND = ("adverse", "concern")
_WITHOUT_GROUP = "One that reads no group may do as well as this plan."
_UNSET: tuple[Any, ...] = (None, [], {})
_OF_ROWS = ("where", "weight", "count")
"""These say who the rows are. A task that cannot take them would be about other people."""
_OF_PERSONS = ("audit", "scan", "compare", "adjusted_gap", "alternatives")
"""The kinds whose `id_column` is a person, who may have several rows."""


@dataclass(frozen=True)
class Step:
    name: str
    why: str
    values: Values = field(default_factory=dict)
    """Besides those that the job's spec has for the task's questions."""
    dataset: str = ""
    """Where it is not the job's own."""

    @property
    def task(self) -> Task:
        return TASKS[self.name]


def steps_after(job: Job) -> list[Step]:
    """The likeliest first, each with its dataset and all of its values."""
    if job.result is None or job.kind not in _STEPS:
        return []
    steps = (_settled(step, job) for step in _STEPS[job.kind](job.spec, job.result))
    return [step for step in steps if step][:MAX_STEPS]


def _settled(step: Step, job: Job) -> Step | None:
    task, takes = step.task, step.task.model.model_fields
    keys = [question.key for question in task.questions if question.key != "name"]
    values = {key: job.spec.get(key) for key in keys if key != "id_column"}
    if job.kind in _OF_PERSONS and task.kind in _OF_PERSONS:
        values["id_column"] = job.spec.get("id_column")
    if not step.dataset:
        values |= {key: job.spec.get(key) for key in _OF_ROWS}
    values = {
        key: value for key, value in (values | dict(step.values)).items() if value not in _UNSET
    }
    features = values.get("features") or values.get("controls") or []
    if codes := [name for name in job.spec.get("categorical", []) if name in features]:
        values["categorical"] = codes
    is_estimated = any("probabilities" in each for each in values.get("sensitive") or [])
    if values.keys() - takes.keys() or (is_estimated and task.kind != "adjusted_gap"):
        return None
    return replace(step, values=values, dataset=step.dataset or job.dataset)


def _behind(spec: Values, result: Values) -> dict[str, Any]:
    """The first attribute with the gravest verdict, which is the one to follow up."""
    adverse = [
        attribute["columns"]
        for verdict in _FOUND
        for attribute in result["attributes"]
        for group in attribute["groups"]
        for judged in (group, group.get("impact"), group.get("scoring_impact"))
        if judged and judged.get("verdict") == verdict
    ]
    found = adverse or [concern["columns"] for concern in result.get("concerns", [])]
    columns: list[str] = min(found, key=len, default=[])
    attributes = [each for each in spec["sensitive"] if each.get("column") in columns]
    return {"sensitive": attributes or spec["sensitive"]}


def _worst_stage(spec: Values, result: Values) -> Any:
    """The one at which a group loses most or, with no loss, the first."""
    ratios = [
        (stage["ratio"]["value"], place)
        for loss in result["losses"]
        for place, stage in enumerate(loss["stages"])
        if stage["ratio"]["value"] is not None
    ]
    return spec["stages"][min(ratios, default=(1, 0))[1]]


def _after_audit(spec: Values, result: Values) -> Iterator[Step]:
    prediction = _worst_stage(spec, result) if spec.get("stages") else spec["prediction"]
    score = spec["score"]
    # An outcome beside a score is only what the score is judged against.
    decision = prediction or (None if score else spec["outcome"])
    if decision and decision.get("classes"):
        return
    if any(concern["metric"] == "missing_rate" for concern in result.get("concerns", [])):
        yield Step("missing", "One group's rows are left out more often.", {"outcome": decision})
    # A score has to be cut into a decision, and where is the user's to say.
    search = {"prediction": decision or {"column": score["column"]}, "features": None}
    if result["verdict"] in _FOUND:
        groups, why = _behind(spec, result), "See how much of it fair factors explain."
        alike = {**groups, "controls": [each["column"] for each in spec["given"]]}
        if decision:
            yield Step("explain", why, alike | {"outcome": decision})
        else:
            target = {"target": score["column"], "target_favorable": score["favorable"]}
            yield Step("explain-score", why, alike | target)
        yield Step("subgroups", "Find where the gap is widest.", {**groups, **search})
        today = {"prediction": prediction} if prediction else {"score": score}
        # Audited alone, a decision is an `outcome`, but it is no truth for a model to learn.
        if not prediction and decision and names_a_decision(decision["column"]):
            today = {"prediction": decision, "outcome": None}
        yield Step(
            "fairer-model", "A model may do as well with a smaller gap.", {**groups, **today}
        )
        return
    watched = {"prediction": prediction if decision else search["prediction"], "checks": None}
    if result["verdict"] == "clear":
        why = "Groups that fare alike overall can hide a subgroup that does not."
        yield Step("subgroups", why, search | {"sensitive": None})
        yield Step("watch", "Today's result may not last.", watched)
    else:
        yield Step("watch", "These rows cannot settle it. A monitor gathers more.", watched)


def _after_adjusted_gap(spec: Values, result: Values) -> Iterator[Step]:
    groups = _behind(spec, result)
    if result["verdict"] in _FOUND:
        # A number has to be cut into a decision, and where is the user's to say.
        decision = spec["outcome"] or {"column": spec["target"]}
        values = groups | {"prediction": decision, "features": spec["controls"]}
        yield Step("subgroups", "Find where the gap is widest.", values)
    if spec["controls"]:
        score = spec["target"] and {"column": spec["target"], "favorable": spec["target_favorable"]}
        why = "A column that stands in for the group explains a gap without excusing it."
        yield Step("proxies", why, groups | {"features": spec["controls"], "score": score})


def _after_compare(spec: Values, result: Values) -> Iterator[Step]:
    failed = {check["model"] for check in result["checks"] if check["status"] == "fail"}
    baseline, *candidates = spec["models"]
    if passing := [model for model in candidates if model["name"] not in failed]:
        model = passing[0]
        why = f"A model can beat today's and still be unfair. Check “{model['name']}” by itself."
        name, key = ("decisions", "prediction") if model["prediction"] else ("scores", "score")
        yield Step(name, why, {key: model[key]})
    else:
        yield Step(
            "fairer-model", "Every candidate fails a check.", {"prediction": baseline["prediction"]}
        )


def _after_scan(spec: Values, result: Values) -> Iterator[Step]:
    """Its findings have buttons of their own."""
    if not result["findings"] and (spec["prediction"] or spec["outcome"]):
        yield Step("decisions", "No subgroup stands out, but whole groups may still differ.")


def _apply(result: Values, why: str) -> Step:
    # Applying a plan changes every row, whichever it was learned from.
    return Step("apply", why, {"plan": result["plan"], **dict.fromkeys(_OF_ROWS)})


def _after_alternatives(spec: Values, result: Values) -> Iterator[Step]:
    if result["plan"] and result["chosen"]["narrower"]:
        yield _apply(result, "See whose decisions would change.")
    else:
        yield Step("proxies", "No model is clearly fairer. See which inputs carry the gap.")


def _after_postprocess(spec: Values, result: Values) -> Iterator[Step]:
    yield _apply(result, "See whose decisions would change.")
    if spec["rule"] in RULE.captions:
        yield Step("fairer-model", _WITHOUT_GROUP)


def _after_repair(spec: Values, result: Values) -> Iterator[Step]:
    yield _apply(result, "That gives you repaired rows to train on.")
    yield Step("fairer-model", _WITHOUT_GROUP)


def _after_transform(spec: Values, result: Values) -> Iterator[Step]:
    made = result["dataset"]
    if result.get("decisions"):
        yield Step("decisions", "Check the plan's decisions as you would any others.", dataset=made)
    elif result["plan_type"] == "repair":
        why = "Check that the repaired columns hide the group."
        yield Step("proxies", why, {"features": result.get("columns")}, dataset=made)
    else:
        yield Step("decisions", "Check the rows now that they are complete.", dataset=made)


def _after_rebalance(spec: Values, result: Values) -> Iterator[Step]:
    yield Step("fairer-model", "Equal rates in training do not promise equal decisions.")


def _after_forecast(spec: Values, result: Values) -> Iterator[Step]:
    same = {key: spec.get(key) for key in ("order", "lowest", "highest", "dynamics_weight")}
    if spec["objective"] == "pooled":
        yield Step("forecast", "This one may serve a small group badly.", same)
    else:
        yield Step("pooled-forecast", "See what serving every group changed.", same)


def _after_missingness_audit(spec: Values, result: Values) -> Iterator[Step]:
    if any(column.get("role", "feature") == "feature" for column in result["columns"]):
        values = {"features": None, "sensitive": spec["sensitive"][:1]}
        yield Step("treatments", "The choice can move a model's gap.", values)
        yield Step("fill", "Keep the incomplete rows.", {"features": None})
    else:
        yield Step("decisions", "No input needs filling.")


def _after_impute(spec: Values, result: Values) -> Iterator[Step]:
    if result.get("plan"):
        yield _apply(result, "That fills their blanks.")
    else:
        why = "An audit pools the completed copies, and allows for what is not known."
        yield Step("decisions", why, dataset=result["dataset"])


def _after_ampute(spec: Values, result: Values) -> Iterator[Step]:
    yield Step("missing", "See whether an audit finds these holes.", dataset=result["dataset"])


def _after_repair_study(spec: Values, result: Values) -> Iterator[Step]:
    if result["smallest_helpful_size"]:
        studied = {
            key: spec.get(key) for key in ("given", "method", "joint", "strength", "smoothing")
        }
        yield Step("repair", "The repair helps, given enough rows.", studied)
    else:
        yield Step("fairer-model", "No size of repair clearly helps.")


def _after_postprocess_study(spec: Values, result: Values) -> Iterator[Step]:
    yield Step("thresholds" if spec["score"] else "fit-score", "Fit on all rows, and keep a plan.")


_STEPS: dict[str, Callable[[Values, Values], Iterator[Step]]] = {
    "audit": _after_audit,
    "adjusted_gap": _after_adjusted_gap,
    "compare": _after_compare,
    "scan": _after_scan,
    "alternatives": _after_alternatives,
    "postprocess": _after_postprocess,
    "repair": _after_repair,
    "transform": _after_transform,
    "rebalance": _after_rebalance,
    "forecast": _after_forecast,
    "missingness_audit": _after_missingness_audit,
    "impute": _after_impute,
    "ampute": _after_ampute,
    "repair_study": _after_repair_study,
    "postprocess_study": _after_postprocess_study,
}

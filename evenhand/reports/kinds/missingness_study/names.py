"""What a missing-data study's parts are called."""

from evenhand.analyses.missingness_study.result import Fit, Scenario
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.reports.tables import Cell
from evenhand.reports.wording import level

PARITY = "demographic_parity_difference"
RATIO = "demographic_parity_ratio"
OPPORTUNITY = "equal_opportunity_difference"

MODELS = {
    "logistic": "logistic regression",
    "forest": "random forest",
    "boosting": "boosted trees",
    "svm": "SVM",
}
TREATMENTS = {
    "listwise": "dropping rows",
    "mode": "the mode",
    "mean": "the mean",
    "indicator": "the mode with a flag",
    "regression": "regression",
    "knn": "neighbours",
    "multiple": "multiple imputation",
}
MITIGATIONS = {
    "none": "no mitigation",
    "reweigh": "reweighing",
    "massage": "massaged labels",
    "repair": "repaired features",
    "thresholds": "a threshold for each group",
    "alternatives": "a blind fair alternative",
}
MECHANISMS = {
    "mcar": "at random (MCAR)",
    "mnar": "by value (MNAR)",
    "mixed": "of mixed causes",
    "observed": "of the data’s own",
}


def mechanism_name(spec: MissingnessStudySpec, mechanism: str | None) -> str:
    """How holes fall. A pattern's weights can put other columns in the place of the group."""
    if mechanism != "mar":
        return MECHANISMS[mechanism or ""]
    own_drivers = [p for p in spec.patterns or () if p.weights and not p.weights.keys() & p.columns]
    return "by other columns (MAR)" if own_drivers else "by group (MAR)"


def holes(scenario: Scenario) -> str:
    """`MAR 50%`, or `none` for the baseline."""
    if scenario.mechanism is None or scenario.proportion is None:
        return scenario.mechanism or "none"
    return f"{abbreviation(scenario.mechanism)}\N{NO-BREAK SPACE}{level(scenario.proportion)}"


def abbreviation(mechanism: str) -> str:
    return mechanism if mechanism in ("mixed", "observed") else mechanism.upper()


def treatment_name(scenario: Scenario) -> str:
    """`regression`, or `regression at fairness 0.5`."""
    fairness = f" at fairness {scenario.fairness:g}" if scenario.fairness else ""
    return TREATMENTS[scenario.treatment or ""] + fairness


def model_name(fit: Fit) -> str:
    """`random forest`, or `random forest with reweighing`."""
    return MODELS[fit.model] + f" with {MITIGATIONS[fit.mitigation]}" * (fit.mitigation != "none")


def scenario_cells(spec: MissingnessStudySpec, scenario: Scenario) -> dict[str, Cell]:
    """A table's columns for the factors that the study has."""
    cells: dict[str, Cell] = {"Holes": holes(scenario), "Treatment": scenario.treatment or ""}
    step = None if scenario.fairness is None else f"{scenario.fairness:g}"
    return cells | {"Fairness": step} if any(spec.fairness) else cells


def fit_cells(spec: MissingnessStudySpec, fit: Fit) -> dict[str, Cell]:
    mitigation = {} if spec.mitigations == ["none"] else {"Mitigation": fit.mitigation}
    return {"Model": fit.model, **mitigation, **scenario_cells(spec, fit)}


def at_baseline(spec: MissingnessStudySpec) -> str:
    """What follows `with`."""
    return "incomplete rows dropped" if spec.observed else "no holes"

"""What a missing-data study's parts are called."""

from evenhand.analyses.missingness_study.result import Scenario
from evenhand.reports.numbers import Style, change, decimal, percent, ratio, signed
from evenhand.reports.wording import level

PARITY = "demographic_parity_difference"
OPPORTUNITY = "equal_opportunity_difference"

MODELS = {
    "logistic": "logistic regression",
    "forest": "random forest",
    "boosting": "boosted trees",
    "svm": "SVM",
}
MECHANISMS = {
    "mcar": "at random (MCAR)",
    "mar": "by group (MAR)",
    "mnar": "by value (MNAR)",
}
TREATMENTS = {
    "listwise": "dropping rows",
    "mode": "the mode",
    "mean": "the mean",
    "regression": "regression",
    "knn": "neighbours",
    "multiple": "multiple imputation",
}
# Each metric's name, and the styles of its level and of its shift.
METRICS: dict[str, tuple[str, Style, Style]] = {
    "accuracy": ("Accuracy", percent, change),
    "mcc": ("Matthews correlation", decimal, signed),
    "cost": ("Cost", decimal, signed),
    PARITY: ("Difference in selection rates", change, change),
    OPPORTUNITY: ("Difference in true positive rates", change, change),
    "predictive_equality_difference": ("Difference in false positive rates", change, change),
    "predictive_parity_difference": ("Difference in positive predictive values", change, change),
    "npv_parity_difference": ("Difference in negative predictive values", change, change),
    "accuracy_parity_difference": ("Difference in accuracy", change, change),
    "demographic_parity_ratio": ("Ratio of selection rates", ratio, signed),
}


def holes(scenario: Scenario) -> str:
    """`MAR 50%`, or `none` for the baseline."""
    if scenario.mechanism is None or scenario.proportion is None:
        return "none"
    return f"{scenario.mechanism.upper()}\N{NO-BREAK SPACE}{level(scenario.proportion)}"

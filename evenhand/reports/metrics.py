"""The one catalogue of metrics: what each is called, and how its figures are written."""

from typing import NamedTuple

from evenhand.reports.numbers import Style, amount, change, decimal, percent, points, ratio, signed
from evenhand.reports.wording import uncapital


class Metric(NamedTuple):
    name: str
    """As a heading: `Gap in selection rates`."""
    style: Style
    criterion: str = ""
    """The field's name for the fairness that this gap measures: `Demographic parity`."""
    symbol: str = ""
    """Its abbreviation in Johnson (2024): `IND`."""
    aim: str = ""
    """What a rule that closes this gap asks for, as a clause."""

    @property
    def noun(self) -> str:
        """Within a sentence: `gap in selection rates`."""
        proper = self.name.startswith(("AUC", "Matthews"))
        return self.name if proper else uncapital(self.name)

    @property
    def with_symbol(self) -> str:
        return f"{self.name} ({self.symbol})" if self.symbol else self.name

    @property
    def shift(self) -> Style:
        """The style of a change in the metric, which has a sign."""
        return change if self.style in (percent, points, change) else signed


# Of one group, or of all rows.
LEVELS = {
    "selection_rate": Metric("Selection rate", percent),
    "base_rate": Metric("Base rate", percent),
    "tpr": Metric("True positive rate", percent),
    "fpr": Metric("False positive rate", percent),
    "fnr": Metric("False negative rate", percent),
    "tnr": Metric("True negative rate", percent),
    "ppv": Metric("Positive predictive value", percent),
    "npv": Metric("Negative predictive value", percent),
    "accuracy": Metric("Accuracy", percent),
    "inaccuracy": Metric("Wrong decisions", percent, symbol="INA"),
    "mcc": Metric("Matthews correlation", decimal),
    "cost": Metric("Cost", decimal),
    "scoring_rate": Metric("Scoring rate", percent),
    "mean_score": Metric("Mean score", amount),
    "smd": Metric("Standardised difference", signed),
    "mean_error": Metric("Mean error", amount),
    "mae": Metric("Mean absolute error", amount),
    "rmse": Metric("Root mean squared error", amount),
    "auc": Metric("AUC", decimal),
    "calibration_error": Metric("Calibration error", decimal),
}

# Between the highest group and the lowest.
GAPS = {
    "demographic_parity": Metric(
        "Gap in selection rates",
        points,
        "Demographic parity",
        "IND",
        "every group is to be selected equally often",
    ),
    "disparate_impact": Metric("Lowest selection rate over the highest", ratio, "Disparate impact"),
    "conditional_parity": Metric(
        "Gap in selection rates within strata", points, "Conditional parity"
    ),
    "equal_opportunity": Metric(
        "Gap in true positive rates",
        points,
        "Equal opportunity",
        aim="those with a favorable outcome are to be selected equally often in every group",
    ),
    "predictive_equality": Metric("Gap in false positive rates", points, "Predictive equality"),
    "equalized_odds": Metric(
        "Larger gap in error rates",
        points,
        "Equalized odds",
        aim="both kinds of mistake are to be equally common in every group",
    ),
    "separation": Metric("Sum of the gaps in error rates", points, "Separation", "SP"),
    "predictive_parity": Metric("Gap in positive predictive values", points, "Predictive parity"),
    "npv_parity": Metric("Gap in negative predictive values", points),
    "sufficiency": Metric("Sum of the gaps in predictive values", points, "Sufficiency", "SF"),
    "accuracy_parity": Metric("Gap in accuracy", points),
}

# One group against its reference, with a sign.
CONTRASTS = {
    "demographic_parity_difference": Metric("Difference in selection rates", change),
    "equal_opportunity_difference": Metric("Difference in true positive rates", change),
    "predictive_equality_difference": Metric("Difference in false positive rates", change),
    "predictive_parity_difference": Metric("Difference in positive predictive values", change),
    "npv_parity_difference": Metric("Difference in negative predictive values", change),
    "accuracy_parity_difference": Metric("Difference in accuracy", change),
    "demographic_parity_ratio": Metric("Ratio of selection rates", ratio),
}

METRICS = LEVELS | GAPS | CONTRASTS

# The rates that each rule makes equal.
RULE_RATES = {
    "demographic_parity": ("selection_rate",),
    "equal_opportunity": ("tpr",),
    "equalized_odds": ("tpr", "fpr"),
}

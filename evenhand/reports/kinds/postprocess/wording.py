"""What the reports of a post-processor and of its study both say."""

from evenhand.analyses.postprocess.spec import PostprocessFields
from evenhand.reports.metrics import METRICS, RULE_RATES
from evenhand.reports.numbers import percent
from evenhand.reports.wording import columns_of, favorable, quoted

BASELINES = {
    "prediction": "today’s decisions",
    "logistic_regression": "a plain logistic regression",
    "probability_above_half": "the score cut at one half",
}
# Where base rates differ, closing one of these opens another.
RIVAL_GAPS = ("demographic_parity", "separation", "sufficiency")
CHARTED = (*RIVAL_GAPS, "inaccuracy")
# A sure loss of this much accuracy belongs in the headline.
COSTLY = 0.05

_WITHOUT_GAP = {
    "base_rate": ("Base rate", "each group keeps its own rate of favorable outcomes"),
    "single": ("Single threshold", "one threshold serves every group"),
}


def judged_by(rule: str) -> str:
    """The gap that a rule sets out to close or, if it has none, that in selection rates."""
    return rule if rule in RULE_RATES else "demographic_parity"


def rule_name(rule: str) -> str:
    return METRICS[rule].criterion if rule in RULE_RATES else _WITHOUT_GAP[rule][0]


def setting(spec: PostprocessFields, *, only_a_band: bool) -> str:
    aim = METRICS[spec.rule].aim if spec.rule in RULE_RATES else _WITHOUT_GAP[spec.rule][1]
    rule = f"The rule is that {aim}."
    if only_a_band and spec.band is not None:
        rule = "The band’s width was given, so no rule shaped the decisions."
    elif only_a_band and spec.rule == "single":
        rule = "The band is the most accurate one."
    if spec.selection_rate:
        rule += f" In all, {percent(spec.selection_rate)} are to be selected."
    weighted = f" Rates are weighted by {quoted(spec.weight)}." if spec.weight else ""
    return (
        f"Groups are by {columns_of(spec.sensitive)}, and the outcome is favorable where "
        f"{favorable(spec.outcome)}. {rule}{weighted}"
    )

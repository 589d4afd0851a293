"""What is learned and stored: its format and its transform."""

from evenhand.plans.impute import ImputePlan
from evenhand.plans.plan import Plan
from evenhand.plans.postprocess import PostprocessPlan

# A plan's type is the name of the kind that learns it.
PLAN_TYPES: dict[str, type[Plan]] = {
    "postprocess": PostprocessPlan,
    "impute": ImputePlan,
}

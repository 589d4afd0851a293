"""What is learned and stored: its format and its transform."""

from evenhand.plans.alternatives import AlternativesPlan
from evenhand.plans.impute import ImputePlan
from evenhand.plans.plan import Plan
from evenhand.plans.postprocess import PostprocessPlan
from evenhand.plans.repair import RepairPlan

# A plan's type is the name of the kind that learns it.
PLAN_TYPES: dict[str, type[Plan]] = {
    "repair": RepairPlan,
    "postprocess": PostprocessPlan,
    "impute": ImputePlan,
    "alternatives": AlternativesPlan,
}

"""What is learned and stored: its format and its transform."""

from evenhand.plans.plan import Plan

PLAN_TYPES: dict[str, type[Plan]] = {}

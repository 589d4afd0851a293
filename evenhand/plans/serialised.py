"""A plan that is ready to be stored: its JSON in a file, and what a listing shows of it."""

from dataclasses import dataclass
from pathlib import Path

from evenhand.plans.document import read_versioned, serialise
from evenhand.plans.plan import Plan


@dataclass(frozen=True)
class SerialisedPlan:
    path: Path
    sha256: str
    type: str
    inputs: list[str]
    notes: list[str]
    holds_rows: bool


def serialise_to(plan: Plan, path: Path) -> SerialisedPlan:
    content, sha256 = serialise(plan)
    path.write_text(content)
    return SerialisedPlan(path, sha256, plan.type, plan.inputs, plan.notes, plan.holds_rows)


def check_export(document: Path) -> tuple[str, int, SerialisedPlan]:
    """The name and version in an exported file, and its plan, which is written beside it."""
    name, version, plan = read_versioned(document.read_bytes())
    return name, version, serialise_to(plan, document.with_name("plan.json"))

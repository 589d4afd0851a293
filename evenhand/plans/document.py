"""A plan as one JSON file, with a checksum that shows damage and edits."""

import codecs
import hashlib
import json
from typing import Annotated, Any

from pydantic import Field, ValidationError

from evenhand.errors import InvalidInput, describe_faults, listing
from evenhand.model import Model
from evenhand.plans import PLAN_TYPES
from evenhand.plans.plan import Plan

FORMAT = 2

PlanName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]


class _Head(Model):
    """All that a later format is sure to share with this one."""

    format: int


class PlanDocument(_Head):
    """An exported plan."""

    name: PlanName
    version: int
    sha256: str
    """Of `plan` as compact JSON with sorted keys."""
    holds_rows: bool | None = None
    """Whether this file holds rows or exact values of the training data. Not in format 1."""
    plan: dict[str, Any]


def serialise(plan: Plan) -> tuple[str, str]:
    """The plan's JSON, and its checksum."""
    # A plan that was read from JSON keeps its checksum, so it must not gain newer fields.
    was_read = "type" in plan.model_fields_set
    return _canonical(plan.model_dump(mode="json", exclude_unset=was_read))


def _canonical(fields: dict[str, Any]) -> tuple[str, str]:
    content = json.dumps(fields, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return content, hashlib.sha256(content.encode()).hexdigest()


def write_document(
    content: str, *, name: str, version: int, sha256: str, holds_rows: bool = False
) -> str:
    # The content goes in as it was stored, so that its checksum holds in every later release.
    head = {"format": 1, "name": name, "version": version, "sha256": sha256}
    if "notation" in json.loads(content):
        head |= {"format": FORMAT, "holds_rows": holds_rows}
    return f'{json.dumps(head).removesuffix("}")}, "plan": {content}}}\n'


def parse_plan(fields: dict[str, Any]) -> Plan:
    plan_type = fields.get("type")
    if not isinstance(plan_type, str) or plan_type not in PLAN_TYPES:
        raise InvalidInput(f"The plan's `type` must be one of {listing(PLAN_TYPES)}.")
    return PLAN_TYPES[plan_type].model_validate(fields)


def read_document(text: str | bytes) -> tuple[str, Plan]:
    """The name and the plan in an exported file."""
    name, _, plan = read_versioned(text)
    return name, plan


def read_versioned(text: str | bytes) -> tuple[str, int, Plan]:
    content = (text.encode() if isinstance(text, str) else text).removeprefix(codecs.BOM_UTF8)
    try:
        if not 1 <= (format := _Head.model_validate_json(content, extra="ignore").format) <= FORMAT:
            raise InvalidInput(
                f"The plan has format {format}, and this Evenhand reads formats 1 to {FORMAT}."
            )
        document = PlanDocument.model_validate_json(content)
        plan = parse_plan(document.plan)
    except ValidationError as error:
        faults = describe_faults(error.errors())
        raise InvalidInput(f"This is not a sound exported plan. {faults}") from None
    # Going through the model forgives a tool that rewrote 1.0 as 1.
    if serialise(plan)[1] != document.sha256:
        raise InvalidInput(
            "The plan does not match its `sha256`: it was damaged or edited. Export it again."
        )
    return document.name, document.version, plan

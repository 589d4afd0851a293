"""A plan as one JSON file, with a checksum that shows damage and edits."""

import codecs
import hashlib
import json
from typing import Annotated, Any

from pydantic import Field, ValidationError

from evenhand.errors import InvalidInput, listing
from evenhand.model import Model
from evenhand.plans import PLAN_TYPES
from evenhand.plans.plan import Plan

FORMAT = 1

PlanName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]


class PlanDocument(Model):
    """An exported plan."""

    format: int
    name: PlanName
    version: int
    sha256: str
    """Of `plan` as compact JSON with sorted keys."""
    plan: dict[str, Any]


def serialise(plan: Plan) -> tuple[str, str]:
    """The plan's JSON, and its checksum."""
    return _canonical(plan.model_dump(mode="json"))


def _canonical(fields: dict[str, Any]) -> tuple[str, str]:
    content = json.dumps(fields, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return content, hashlib.sha256(content.encode()).hexdigest()


def write_document(content: str, *, name: str, version: int, sha256: str) -> str:
    # The content goes in as it was stored, so that its checksum holds in every later release.
    head = json.dumps({"format": FORMAT, "name": name, "version": version, "sha256": sha256})
    return f'{head.removesuffix("}")}, "plan": {content}}}\n'


def parse_plan(fields: dict[str, Any]) -> Plan:
    plan_type = fields.get("type")
    if not isinstance(plan_type, str) or plan_type not in PLAN_TYPES:
        raise InvalidInput(f"The plan's `type` must be one of {listing(PLAN_TYPES)}.")
    return PLAN_TYPES[plan_type].model_validate(fields)


def read_document(text: str | bytes) -> tuple[str, Plan]:
    """The name and the plan in an exported file."""
    content = (text.encode() if isinstance(text, str) else text).removeprefix(codecs.BOM_UTF8)
    try:
        document = PlanDocument.model_validate_json(content)
        if document.format != FORMAT:
            raise InvalidInput(
                f"The plan has format {document.format}, and this Evenhand reads format {FORMAT}."
            )
        plan = parse_plan(document.plan)
    except ValidationError as error:
        faults = InvalidInput.from_validation(error)
        raise InvalidInput(f"This is not a sound exported plan. {faults}") from None
    # Going through the model forgives a tool that rewrote 1.0 as 1.
    if _canonical(plan.model_dump(mode="json", exclude_unset=True))[1] != document.sha256:
        raise InvalidInput(
            "The plan does not match its `sha256`: it was damaged or edited. Export it again."
        )
    return document.name, plan

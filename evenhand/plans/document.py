"""A plan as one JSON file."""

from typing import Annotated

from pydantic import Field

PlanName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]

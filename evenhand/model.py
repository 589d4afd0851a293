"""The base of every spec, result, unit and plan."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from evenhand.errors import InvalidInput


class Model(BaseModel):
    """Refuses unknown fields, NaN and infinity, so neither a typo nor a 0/0 passes unseen."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,  # A process uses few of the three hundred models.
    )

    @classmethod
    def from_input(cls, given: Any, *, context: Any = None) -> Self:
        """From what a user gave. Raises InvalidInput, which names the fields at fault."""
        try:
            return cls.model_validate(given, context=context)
        except ValidationError as error:
            raise InvalidInput.from_validation(error) from None

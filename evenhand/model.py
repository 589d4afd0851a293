"""The base of every spec, result, unit and plan."""

from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from evenhand.errors import InvalidInput, describe_faults, listing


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
            faults = error.errors()
        for fault in faults:
            names = [step for step in fault["loc"] if isinstance(step, str)]
            if fault["type"] == "missing" and (choices := _choices(cls, names)):
                fault["msg"] += f", as one of {listing(choices)}"
        raise InvalidInput(describe_faults(faults))


def _choices(annotation: Any, names: list[str]) -> tuple[Any, ...]:
    """The values of the field that these names lead to, if it has a fixed few."""
    if not names:
        return get_args(annotation) if get_origin(annotation) is Literal else ()
    if field := getattr(annotation, "model_fields", {}).get(names[0]):
        return _choices(field.annotation, names[1:])
    return next(filter(None, (_choices(part, names) for part in get_args(annotation))), ())

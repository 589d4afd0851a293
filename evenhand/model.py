"""The base of every spec, result, unit and plan."""

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Refuses unknown fields, NaN and infinity, so neither a typo nor a 0/0 passes unseen."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,  # A process uses few of the three hundred models.
    )

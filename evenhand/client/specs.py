"""A spec as a program writes it, made into JSON."""

import json
from collections.abc import Mapping
from datetime import date
from typing import Any

from evenhand.errors import InvalidInput


def spec_json(spec: object, **fields: str) -> bytes:
    if not isinstance(spec, Mapping):
        raise InvalidInput(f"A spec is a dictionary, not {type(spec).__name__}.")
    return plain_json({**spec, **fields})


def plain_json(value: object) -> bytes:
    return json.dumps(value, default=_plain).encode()


def _plain(value: Any) -> Any:
    """Specs are often made from a frame: `features=frame.columns`, a cut at the median."""
    if isinstance(value, date):
        return value.isoformat()
    if not hasattr(value, "tolist"):
        raise InvalidInput(
            f"A spec or a row cannot hold a {type(value).__name__}: it must fit in JSON."
        )
    return value.tolist()

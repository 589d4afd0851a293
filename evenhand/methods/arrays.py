"""What all methods share: the types of array, the sizes of number that they hold, the sigmoid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.errors import InvalidInput

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.integer[Any]]

# Past this or its inverse, sums of squares overflow or vanish.
LARGEST = 1e100


def require_moderate(column: str, least: float, most: float) -> None:
    """Refuse a column from `least` to `most` whose squares a float cannot hold."""
    if max(-least, most) > LARGEST or 0 < most - least < 1 / LARGEST:
        raise InvalidInput(
            f"Column {column!r} runs from {least:g} to {most:g}, which is too large or too small "
            "to compute with. Rescale it, or list a number that stands for a blank in `missing`."
        )


def sigmoid(log_odds: Floats) -> Floats:
    """1 / (1 + exp(-x)), with no import of SciPy and several times as quickly as its `expit`."""
    return 0.5 + 0.5 * np.tanh(log_odds / 2)

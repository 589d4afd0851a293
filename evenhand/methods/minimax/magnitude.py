"""The sizes of number whose squares a float still holds."""

from evenhand.errors import InvalidInput
from evenhand.methods.minimax.linear import Floats

_LARGEST = 1e100


def require_moderate(column: str, values: Floats) -> None:
    low, high = values.min(), values.max()
    if max(high, -low) > _LARGEST:
        raise InvalidInput(f"Column {column!r} holds a number beyond {_LARGEST:g}. Rescale it.")
    if 0 < high - low < 1 / _LARGEST:
        raise InvalidInput(f"Column {column!r} varies by less than {1 / _LARGEST:g}. Rescale it.")

"""Ids that say what they name and cannot be guessed."""

import secrets
from typing import Literal


def new_id(prefix: Literal["data", "job", "plan", "key", "worker"]) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"

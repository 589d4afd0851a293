"""Ids that say what they name and cannot be guessed."""

import hashlib
import secrets
from pathlib import Path
from typing import Literal


def new_id(
    prefix: Literal[
        "blob", "data", "job", "plan", "monitor", "alert", "key", "worker", "lane", "hook", "msg"
    ],
) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""Text for the terminal, and JSON for programs."""

import json
import re
from typing import Any

import typer

# Control characters, line breaks, and the marks that reverse the direction of what follows.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """The text with whatever a terminal would obey written out, as `\\x1b` or `\\n`."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


def tell(message: str) -> None:
    """On standard error, which leaves standard output to the answer."""
    typer.echo(harmless(message), err=True)


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2, default=lambda model: model.model_dump(mode="json")))

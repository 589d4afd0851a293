"""Plain sentences as HTML, in which a user's own text shows just as it is."""

import re

from markupsafe import Markup

_QUOTED_OR_CODE = re.compile(r"""((?<!\w)'[^']*'|"[^"]*"|`[^`]+`)""")
# Right-to-left letters, and the marks that set a direction.
_TURNING = "\u0590-\u08ff\u200f\u202a-\u202e\u2066-\u2069\ufb1d-\ufdff\ufe70-\ufefc"
_TURNING_NAME = re.compile(f"(?<=“)([^“”{_TURNING}]*[{_TURNING}][^“”]*)(?=”)")


def with_code(sentence: object) -> Markup:
    """Backticks set off code, except in the user's own values, which messages put in quotes."""
    pieces = _QUOTED_OR_CODE.split(str(sentence))
    return Markup().join(
        Markup("<code>{}</code>").format(piece[1:-1]) if place % 2 and piece[0] == "`" else piece
        for place, piece in enumerate(pieces)
    )


def with_names_apart(sentence: str) -> Markup:
    """Otherwise a quoted name in Arabic or Hebrew reorders the figures that follow it."""
    return Markup().join(
        Markup("<bdi>{}</bdi>").format(piece) if place % 2 else piece
        for place, piece in enumerate(_TURNING_NAME.split(sentence))
    )

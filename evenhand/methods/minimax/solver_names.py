"""The solvers a spec may name. Light to import: it loads none of them."""

from importlib.util import find_spec
from typing import Literal

from evenhand.errors import InvalidInput

Solver = Literal["clarabel", "sdpa"]


def require_installed(solver: Solver) -> None:
    """Refuse SDPA where its optional package is missing."""
    if solver == "sdpa" and find_spec("sdpap") is None:
        raise InvalidInput(
            "The solver 'sdpa' is not installed here. It is optional because its licence is "
            "the GPL. In a checkout of Evenhand, run `pip install '.[sdpa]'` on the server and "
            "on every worker, and restart them. Or use the solver 'clarabel'."
        )

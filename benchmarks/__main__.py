"""`python -m benchmarks [NAME ...]` prints each benchmark's method and figures.

`interfaces` and `shapes` also run in part, as in `interfaces:audit,scan,wide`.
"""

import importlib
import pkgutil
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import Skipped
from tests.support.servers import MissingProgram

FOLDER = Path(__file__).parent


def _line(cells: Iterable[object]) -> str:
    shown = (f"**failed**: {cell}" if isinstance(cell, Exception) else str(cell) for cell in cells)
    return f"| {' | '.join(shown)} |"


def run(request: str) -> bool:
    """Whether every target was met."""
    name, *only = re.split("[:,]", request)
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n### {name}\n\n{module.__doc__.strip()}", flush=True)
    met, columns = True, []
    try:
        for row in module.measure(*only):
            if columns != list(row.cells):
                columns = list(row.cells)
                print(f"\n{_line(columns)}\n|{'---|' * len(columns)}")
            print(_line(row.cells.values()), flush=True)
            met &= not row.missed
    except (Skipped, MissingProgram) as reason:
        print(f"\nSkipped: {reason}.")
    return met


def main() -> int:
    if names := sys.argv[1:]:
        met = [run(name) for name in names]
        return int(not all(met))
    # A process each, so that one benchmark's imports and memory do not weigh on the next.
    codes = [
        subprocess.run([sys.executable, "-m", "benchmarks", module.name]).returncode
        for module in pkgutil.iter_modules([str(FOLDER)])
        if "\ndef measure(" in (FOLDER / f"{module.name}.py").read_text()
    ]
    return int(any(codes))


if __name__ == "__main__":
    sys.exit(main())

"""`python -m benchmarks [NAME ...]` prints the tables of docs/performance.md."""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Figure, Skipped
from tests.support.servers import MissingProgram

FOLDER = Path(__file__).parent


def _amount(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number} {unit}".strip()


def _row(figure: Figure) -> str:
    bounds = (("≥", figure.at_least), ("≤", figure.at_most))
    target = ", ".join(f"{s} {_amount(b, figure.unit)}" for s, b in bounds if b is not None)
    measured = _amount(figure.value, figure.unit) + " **missed**" * figure.missed
    return f"| {figure.name} | {measured} | {target} | {figure.note} |"


def run(name: str) -> bool:
    """Whether every target was met."""
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n### {name}\n\n{module.__doc__.strip()}\n")
    print("| Figure | Measured | Target | Note |\n|---|---|---|---|", flush=True)
    met = True
    try:
        for figure in module.measure():
            print(_row(figure), flush=True)
            met &= not figure.missed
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

"""A unit is one random split, on which every method and solver is run."""

from evenhand.analyses.postprocess_study.spec import PostprocessStudySpec, TrainSize
from evenhand.methods.minimax.solver_names import Solver
from evenhand.model import Model
from evenhand.plans.postprocess import Method
from evenhand.tables import Profile

METRICS = (
    "demographic_parity",
    "separation",
    "sufficiency",
    "inaccuracy",
    "equal_opportunity",
    "equalized_odds",
    "auc",
    "selection_rate",
)


class Split(Model):
    repetition: int
    train_size: TrainSize


class Run(Model):
    method: Method | None
    """Null for the baseline."""
    solver: Solver | None = None
    metrics: dict[str, float | None] = dict.fromkeys(METRICS)
    rates: list[list[float | None]] | None = None
    """Each group's `RATES`."""
    failure: str | None = None
    timings: tuple[float, float] | None = None
    """Processor seconds to fit, and to decide the test rows."""


class Part(Split):
    train_rows: int
    test_rows: int
    runs: list[Run]
    """The baseline, then the spec's arms."""


def split(spec: PostprocessStudySpec, profile: Profile) -> list[Split]:
    return [
        Split(repetition=repetition, train_size=size)
        for repetition in range(spec.repetitions)
        for size in spec.train_sizes
    ]

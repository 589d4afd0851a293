"""What a post-processor study compares."""

from typing import Annotated, Literal

from pydantic import Field

from evenhand.analyses.postprocess.spec import FITTED, PostprocessFields
from evenhand.analyses.spec import NoRepeats
from evenhand.errors import InvalidInput
from evenhand.methods.minimax.solver_names import Solver
from evenhand.plans.postprocess import Method
from evenhand.tables import Profile

TrainSize = Annotated[int, Field(ge=2)] | Annotated[float, Field(gt=0, lt=1)]


def training_rows(size: float, rows: int) -> int:
    """How many of the rows a size asks for."""
    count = round(size * rows) if size < 1 else int(size)
    if count >= rows:
        raise InvalidInput(
            f"`train_sizes` has {size:,}, which leaves none of the {rows:,} usable rows to test on."
        )
    return count


class PostprocessStudySpec(PostprocessFields):
    kind: Literal["postprocess_study"]
    train_sizes: Annotated[list[TrainSize], Field(min_length=1, max_length=50), NoRepeats] = Field(
        default=[0.05, 0.1, 0.2, 0.4, 0.8]
    )
    """Numbers of rows, or shares of them below 1. The other rows are the test set."""
    methods: Annotated[list[Method], Field(min_length=1), NoRepeats] = Field(default=list(FITTED))
    solvers: Annotated[list[Solver], NoRepeats] = Field(default_factory=list)
    """Each method that fits a score is run with each. By default once, as `postprocess` runs it."""
    repetitions: Annotated[int, Field(ge=1, le=1_000)] = 10
    """Random splits of each size. Every method sees the same ones."""

    def check(self, profile: Profile) -> None:
        self.check_choices(profile, self.methods, self.solvers)
        for size in self.train_sizes:
            training_rows(size, profile.rows)

    @property
    def arms(self) -> list[tuple[Method, Solver | None]]:
        return [
            (method, solver)
            for method in self.methods
            for solver in (self.solvers if method in FITTED and self.solvers else [None])
        ]

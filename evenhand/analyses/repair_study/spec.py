from typing import Annotated, Literal

from pydantic import Field

from evenhand.analyses.repair.spec import RepairFields, Supports
from evenhand.analyses.spec import NoRepeats
from evenhand.errors import InvalidInput
from evenhand.tables import Profile

MIN_ROWS = 20

ResearchSize = Annotated[int, Field(ge=MIN_ROWS)] | Annotated[float, Field(gt=0, lt=1)]


class RepairStudySpec(RepairFields):
    """Measure how a repair's quality and time depend on the research size and the grid."""

    kind: Literal["repair_study"]
    research_sizes: Annotated[
        list[ResearchSize], Field(min_length=1, max_length=100), NoRepeats
    ] = Field([0.05, 0.1, 0.25, 0.5])
    """Numbers of rows, or shares of them, to fit on. The other rows are the archive."""
    supports: Annotated[list[Supports], Field(min_length=1, max_length=100), NoRepeats] = Field(
        ["auto"]
    )
    """The numbers of grid points to try, with `grid`."""
    repetitions: Annotated[int, Field(ge=1, le=10_000)] = 10
    """Random splits."""

    def check(self, profile: Profile) -> None:
        super().check(profile)
        for size in self.research_sizes:
            research_rows(size, profile.rows)


def research_rows(size: float, rows: int) -> int:
    count = int(size) if size >= 1 else max(round(size * rows), MIN_ROWS)
    if count > rows - MIN_ROWS:
        raise InvalidInput(
            f"`research_sizes` asks for {count:,} of {rows:,} rows, which leaves under "
            f"{MIN_ROWS} for the archive."
        )
    return count

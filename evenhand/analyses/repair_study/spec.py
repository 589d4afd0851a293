"""The spec of a study of repairs."""

from typing import Annotated, Literal

from pydantic import Field

from evenhand.analyses.repair.spec import RepairFields, Supports
from evenhand.analyses.spec import NoRepeats
from evenhand.analyses.study import Share, size_in_rows
from evenhand.tables import Profile

MIN_ROWS = 20

ResearchSize = Annotated[int, Field(ge=MIN_ROWS)] | Share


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
    return size_in_rows(size, rows, field="research_sizes", least=MIN_ROWS, spare=MIN_ROWS)

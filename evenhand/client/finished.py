"""What a finished job offers, whether it ran in this process or on a service."""

from __future__ import annotations

import html
import textwrap
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import polars as pl

from evenhand import resources
from evenhand.analyses.result import Result
from evenhand.client.files import FilePath, replacing, report_part
from evenhand.client.frames import to_pandas, to_polars
from evenhand.errors import Conflict
from evenhand.tables import Table

if TYPE_CHECKING:
    from evenhand.analyses.kind import Kind
    from evenhand.reports.written import Finding


class Finished(ABC):
    kind: str
    result: Any

    def __str__(self) -> str:
        """The whole finding, since a headline alone may not say whom it is about."""
        if not isinstance(self.result, Result):
            return repr(self)
        found = self.finding
        notes = [f"Note: {note}" for note in found.notes]
        parts = [found.headline, f"{found.subject} {found.rows}.", *found.paragraphs, *notes]
        return "\n".join(textwrap.fill(part, 100, break_on_hyphens=False) for part in parts)

    @property
    def finding(self) -> Finding:
        """What the report says: its `headline`, `paragraphs`, `notes` and `tables`, as text."""
        from evenhand.reports.written import write_finding

        return write_finding(self.record())

    @property
    def data(self) -> Any:
        """The dataset that the job made: a pandas frame if it was given one, and else Polars."""
        made = self._dataset(self._made_dataset)
        if (given := self._given_pandas()) is None:
            return made
        is_own_rows = self._kind.made_dataset == "dataset"
        return self._with_index_of(given, made) if is_own_rows else to_pandas(made)

    def tables(self, *, pandas: bool = False) -> dict[str, pl.DataFrame | Any]:
        """The report's tables with every row and digit, named as the workbook's sheets."""
        from evenhand.reports.content import report_content
        from evenhand.reports.workbook import sheets

        record = self.record()
        frames = sheets(record, report_content(record))
        return {name: to_pandas(frame) if pandas else frame for name, frame in frames.items()}

    def save_report(self, path: FilePath) -> None:
        """The report as one HTML file or, if the path ends in .xlsx, its tables as a workbook."""
        from evenhand.reports.render import render_report, result_workbook

        is_page, record = report_part(path) == "report", self.record()
        with replacing(path) as draft:
            draft.write_bytes(
                render_report(record).encode() if is_page else result_workbook(record)
            )

    def _repr_html_(self) -> str | None:
        """For a notebook. The frame keeps the report's styles and the notebook's apart."""
        from evenhand.reports.render import render_report

        if self.result is None:
            return None
        return (
            f'<iframe title="Evenhand report" sandbox width="100%" height="720" style="border: 0" '
            f'srcdoc="{html.escape(render_report(self.record()))}"></iframe>'
        )

    @abstractmethod
    def record(self) -> resources.Job:
        """The job as the API gives it."""

    @abstractmethod
    def _dataset(self, dataset_id: str) -> pl.DataFrame: ...

    @abstractmethod
    def _given_pandas(self) -> Any:
        """The pandas frame that the job was run on, or None."""

    @property
    def _kind(self) -> Kind:
        from evenhand.analyses import find_kind

        return find_kind(self.kind)

    @property
    def _made_dataset(self) -> str:
        field = self._kind.made_dataset
        if field is None or getattr(self.result, field, None) is None:
            advice = " For the rows, use its `plan.transform` or `plan.transform_file`."
            has_plan = hasattr(self.result, "plan")
            raise Conflict(f"This {self.kind} job has made no dataset.{advice * has_plan}")
        return str(getattr(self.result, field))

    def _with_index_of(self, given: Any, made: pl.DataFrame) -> Any:
        """pandas aligns by index, so with a fresh one the rows would meet the wrong people."""
        record = self.record()
        where = self._kind.read_spec(record.spec, self.result).where
        index = given.index
        if where:
            index = index[Table(to_polars(given, list(where))).where(where).row_numbers]
        if len(index) != made.height:
            return to_pandas(made)
        levels = [str(name) for name in index.names if name is not None and name not in given]
        return to_pandas(made.drop(levels)).set_axis(index)

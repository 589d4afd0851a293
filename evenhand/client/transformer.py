"""Apply a plan to a frame or a file, in the same way whether it is stored or exported."""

import secrets
import warnings
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar, Unpack, cast

from evenhand.client.calls import Reference, id_of
from evenhand.client.files import FilePath, Reading, existing_file, replacing, writable_file
from evenhand.errors import InvalidInput, TooLarge, listing

if TYPE_CHECKING:
    import polars as pl

Frame = TypeVar("Frame")
OnUnknown = Literal["fail", "keep"]

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
}
_NOT_WRITTEN = {
    *(".gz", ".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".xls", ".xlsb", ".xlsm", ".ods"),
    *(".sav", ".zsav", ".dta", ".sas7bdat", ".xpt", ".feather", ".arrow", ".pkl", ".rds"),
}


class DriftWarning(UserWarning):
    """A batch no longer looks like the data that its plan learned from."""


@dataclass(frozen=True, kw_only=True)
class Applied:
    """What a transform did."""

    seed: int
    """Pass it as `seed` for the same rows again."""
    rows: int
    rows_kept: int
    """Rows passed through unchanged, as `on_unknown="keep"` allows."""
    out_of_range: int
    """Values beyond the range that the plan was fitted on."""
    unknown_group: int = 0
    """Rows decided with no known group, which the plan's rule therefore does not cover."""
    drift: Literal["detected", "none", "unchecked"] = "unchecked"
    """Whether the batch differs from the plan's data. A few rows cannot tell."""
    drifted: tuple[str, ...] = ()
    """Up to five columns in which it does, the worst first."""
    notes: tuple[str, ...] = ()
    """What was skipped or interpreted in a file that went in pieces."""

    def describe_drift(self) -> str:
        """`drift` in a sentence."""
        if self.drift == "detected":
            return (
                f"The batch has drifted from the plan's data in {listing(self.drifted)}, so the "
                "plan may not suit it. A transform job shows how."
            )
        if self.drift == "none":
            return "No drift from the plan's data was detected."
        return "Drift was not checked: the rows are too few, or the plan keeps too few counts."


@dataclass(frozen=True)
class Options:
    on_unknown: OnUnknown
    seed: int
    reading: Reading
    monitor: str | None = None

    @classmethod
    def checked(
        cls, on_unknown: OnUnknown, seed: int | None, reading: Reading, monitor: Reference | None
    ) -> "Options":
        if on_unknown not in ("fail", "keep"):
            raise InvalidInput(f"on_unknown: must be 'fail' or 'keep', not {on_unknown!r}.")
        if seed is not None and not 0 <= seed < 2**63:
            raise InvalidInput("seed: must be at least 0, and less than 2**63.")
        # Drawn here, since a job that is given no seed takes the same one for the same file.
        seed = secrets.randbits(53) if seed is None else seed
        return cls(on_unknown, seed, reading, None if monitor is None else id_of(monitor))


class Transformer(ABC):
    """With no `seed` each call draws afresh. A plan with an `id_column` uses its own seed.

    A stored plan also sends the transformed rows, with all their columns, to any `monitor`.
    """

    @property
    @abstractmethod
    def inputs(self) -> list[str]:
        """The columns that a batch must have."""

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """What a user of the plan should know."""

    @property
    @abstractmethod
    def holds_rows(self) -> bool:
        """Whether the plan, or any export or pickle of it, holds values of its training rows."""

    @abstractmethod
    def export(self, path: FilePath) -> None:
        """Save the plan as one JSON file, for `load_plan` or `Client.import_plan`."""

    def transform(
        self,
        frame: Frame,
        *,
        on_unknown: OnUnknown = "fail",
        seed: int | None = None,
        monitor: Reference | None = None,
        **reading: Unpack[Reading],
    ) -> Frame:
        """A pandas or Polars frame like this one, with the plan's columns replaced or added.

        If the rows have drifted from the plan's data, it gives a `DriftWarning`.
        """
        rows, applied = self.apply(
            frame, on_unknown=on_unknown, seed=seed, monitor=monitor, **reading
        )
        if applied.drift == "detected":
            warnings.warn(applied.describe_drift(), DriftWarning, stacklevel=2)
        return rows

    def apply(
        self,
        frame: Frame,
        *,
        on_unknown: OnUnknown = "fail",
        seed: int | None = None,
        monitor: Reference | None = None,
        **reading: Unpack[Reading],
    ) -> tuple[Frame, Applied]:
        """As `transform`, with what was done in place of a warning.

        With no `monitor`, it reads only the `inputs`.
        """
        from evenhand.client.frames import to_polars, with_columns
        from evenhand.plans.apply import require_new

        if isinstance(frame, str | PathLike):
            raise InvalidInput("This takes a frame. For a file, use `transform_file`.")
        before = to_polars(frame, self.inputs if monitor is None else None)
        after, applied = self._on_frame(before, Options.checked(on_unknown, seed, reading, monitor))
        present = map(str, cast("pl.DataFrame", frame).columns)
        require_new(after.columns, inputs=before.columns, present=present)
        changed = [
            cells
            for cells in after
            if cells.name not in before or not cells.equals(before[cells.name], check_dtypes=True)
        ]
        return with_columns(frame, changed), applied

    def transform_file(
        self,
        source: FilePath,
        destination: FilePath,
        *,
        on_unknown: OnUnknown = "fail",
        seed: int | None = None,
        monitor: Reference | None = None,
        **reading: Unpack[Reading],
    ) -> Applied:
        """Write the rows in the format that `destination`'s suffix names, or else as they came."""
        from evenhand.limits import limits

        source = existing_file(source)
        destination = writable_file(destination, sparing=[source])
        if destination.suffix.lower() in _NOT_WRITTEN:
            raise InvalidInput(
                f"Cannot write {destination}: end it in one of {', '.join(_FORMATS)}."
            )
        options = Options.checked(on_unknown, seed, reading, monitor)
        wanted = _FORMATS.get(destination.suffix.lower())
        is_same_format = wanted in (None, _FORMATS.get(source.suffix.lower()))
        with replacing(destination) as draft:
            if is_same_format and source.stat().st_size <= limits().max_transform_bytes:
                # The service's limit may be lower, and a packed file grows.
                with suppress(TooLarge):
                    return self._at_once(source, draft, options)
            from evenhand.client.conversion import convert

            parquet = draft.with_name("transformed.parquet")
            applied = self._in_pieces(source, parquet, options)
            convert(parquet, draft, format=wanted, original=source, reading=reading)
            return applied

    @abstractmethod
    def _on_frame(
        self, frame: "pl.DataFrame", options: Options
    ) -> "tuple[pl.DataFrame, Applied]": ...

    @abstractmethod
    def _at_once(self, source: Path, destination: Path, options: Options) -> Applied:
        """In memory, and back in the form in which it came."""

    @abstractmethod
    def _in_pieces(self, source: Path, parquet: Path, options: Options) -> Applied:
        """For a file of any size. The folder of `parquet` is for scratch."""

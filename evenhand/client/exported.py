"""An exported plan, applied in this process by the same code as in the service."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from evenhand.client.files import FilePath, existing_file, replacing
from evenhand.client.transformer import Applied, Options, Transformer
from evenhand.errors import InvalidInput

if TYPE_CHECKING:
    import polars as pl

    from evenhand.plans.apply import Transform
    from evenhand.plans.plan import Plan
    from evenhand.tables import Table


def load_plan(path: FilePath) -> "ExportedPlan":
    """The plan in an exported file. It needs no server."""
    return ExportedPlan(existing_file(path).read_bytes())


class ExportedPlan(Transformer):
    """A plan that is applied in this process, with no service."""

    name: str
    plan: "Plan"
    _document: bytes | None = None

    def __init__(self, document: bytes) -> None:
        from evenhand.plans.document import read_document

        self._document = document
        self.name, self.plan = read_document(document)

    @classmethod
    def of(cls, plan: "Plan", name: str) -> Self:
        """A plan that was fitted in this process."""
        made = cls.__new__(cls)
        made.name, made.plan = name, plan
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle then holds only the exported file, which later releases can read too.
        return type(self), (self._exported(),)

    def __repr__(self) -> str:
        rows = ", holds_rows=True" * self.holds_rows
        return f"ExportedPlan(name={self.name!r}, type={self.plan.type!r}{rows})"

    @property
    def inputs(self) -> list[str]:
        return self.plan.inputs

    @property
    def notes(self) -> list[str]:
        return self.plan.notes

    @property
    def holds_rows(self) -> bool:
        return self.plan.holds_rows

    def export(self, path: FilePath) -> None:
        with replacing(path) as draft:
            draft.write_bytes(self._exported())

    def _exported(self) -> bytes:
        from evenhand.plans.document import serialise, write_document

        if self._document is None:
            content, sha256 = serialise(self.plan)
            self._document = write_document(
                content, name=self.name, version=1, sha256=sha256, holds_rows=self.holds_rows
            ).encode()
        return self._document

    def _over(self, table: "Table", options: Options) -> "Transform":
        from evenhand.plans.apply import Transform

        _refuse_monitor(options)
        return Transform(self.plan, table, seed=options.seed, on_unknown=options.on_unknown)

    def _on_frame(self, frame: "pl.DataFrame", options: Options) -> "tuple[pl.DataFrame, Applied]":
        from evenhand.client.conversion import read_options
        from evenhand.files.reading import read_frame

        transform = self._over(read_frame(frame, read_options(options.reading)), options)
        return transform.whole(), Applied(**vars(transform.tally))

    def _at_once(self, source: Path, destination: Path, options: Options) -> Applied:
        from evenhand.client.conversion import read_options
        from evenhand.plans.apply import apply_to_body

        _refuse_monitor(options)
        written, _, tally = apply_to_body(
            self.plan,
            source.read_bytes(),
            None,
            read_options(options.reading),
            seed=options.seed,
            on_unknown=options.on_unknown,
        )
        destination.write_bytes(written)
        return Applied(**vars(tally))

    def _in_pieces(self, source: Path, parquet: Path, options: Options) -> Applied:
        from evenhand.client.conversion import read_options
        from evenhand.files.parquet import save_frames
        from evenhand.files.reading import read_file

        read = read_file(
            source,
            parquet.with_name("source.parquet"),
            name=source.name,
            content_type=None,
            options=read_options(options.reading),
        )
        transform = self._over(read.table, options)
        frames, notation = transform.streamed()
        save_frames(frames, parquet, notation)
        return Applied(**vars(transform.tally), notes=tuple(read.notes))


def _refuse_monitor(options: Options) -> None:
    if options.monitor is not None:
        raise InvalidInput(
            "An exported plan talks to no server, so it takes no `monitor`. Use the stored plan, "
            "or send the transformed rows to the monitor yourself."
        )

"""A job kind: a spec, a result, an example and three functions that know no database."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, get_args

import numpy as np

from evenhand.analyses.copies import one_copy_notes
from evenhand.analyses.outputs import Outputs
from evenhand.analyses.result import Result
from evenhand.analyses.spec import Spec
from evenhand.analyses.threads import one_blas_thread
from evenhand.analyses.top import Tops
from evenhand.limits import enforce
from evenhand.model import Model
from evenhand.plans.plan import Plan
from evenhand.tables import Profile, Table

S = TypeVar("S", bound=Spec)
Upgrade = Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class Task(Generic[S]):
    """All that a kind's functions may see."""

    spec: S
    """With each `top` as the threshold that it comes to in this table."""
    table: Table
    """With `where` applied."""
    outputs: Outputs
    """Only what `combine` puts here is stored."""
    plan: Plan | None = None
    """The stored plan that the spec's `plan` field names, if it has such a field."""
    notes: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        tops = Tops(self.spec, self.table)
        object.__setattr__(self, "spec", tops.settled(self.spec))
        self.notes.extend([*one_copy_notes(self.table.profile, self.spec.where), *tops.notes])

    def random(self, *key: int) -> np.random.Generator:
        """Numbers that depend only on the spec's seed and the key, such as a repetition."""
        # With an empty key this would be NumPy's own stream for the seed, which may have made
        # the user's data.
        spawn_key = (0xE7E9, *key)
        return np.random.default_rng(np.random.SeedSequence(self.spec.seed, spawn_key=spawn_key))


@dataclass(frozen=True)
class Deferred:
    target: str

    def load(self) -> Any:
        return pkgutil.resolve_name(self.target)

    def __call__(self, *arguments: Any) -> Any:
        return self.load()(*arguments)


def deferred(target: str) -> Deferred:
    """The function `"package.module:name"`, imported when first called, as numerics load slowly."""
    return Deferred(target)


@dataclass(frozen=True, kw_only=True)
class Units:
    """How a long kind spreads over the workers."""

    unit: type[Model]
    part: type[Model]
    split: Callable[[Any, Profile], Sequence[Model]]
    """(spec, profile) -> units, handed out in this order. It runs at submit, so it is quick."""
    run: Callable[[Task[Any], Any], Model]
    """(task, unit) -> part."""
    preview: Callable[[Task[Any], list[Any]], Result] | None = None
    """(task, the parts so far) -> a result for what is finished, or Conflict if too little."""


@dataclass(frozen=True, kw_only=True)
class Kind:
    summary: str
    """One sentence for menus and the API's reference."""
    spec: type[Spec]
    result: type[Result]
    example: Mapping[str, Any]
    """A quick spec, without `dataset`, that works on the made-up data named by `sample`."""
    sample: str = "hiring"
    """A key of `evenhand.samples.SAMPLES`."""
    combine: Callable[..., Result]
    """(task, parts in the order of their units) -> result. With no `units`, (task) -> result."""
    units: Units | None = None
    evidence: Callable[..., Any] | None = None
    """For a kind that learns a plan: what a batch shows of the plan's work, and notes."""
    upgrade_spec: Upgrade | None = None
    """Edits the spec of a version 1 result, so that a new field has the value that then held."""
    upgrade_result: Upgrade | None = None
    """Edits a version 1 result into today's fields, so that it says what it said."""

    @property
    def name(self) -> str:
        return str(get_args(self.spec.model_fields["kind"].annotation)[0])

    @property
    def made_dataset(self) -> str | None:
        """The result's field with the id of the dataset that the kind makes, if it makes one."""
        fields = "dataset", "runs", "strata", "tried"
        return next((field for field in fields if field in self.result.model_fields), None)

    def parse(self, spec: Mapping[str, Any]) -> Spec:
        return self.spec.from_input(spec)

    def read_result(self, fields: dict[str, Any]) -> Result:
        """A stored result of any version. A later one may add fields."""
        if "version" not in fields:
            fields = _upgraded(fields, self.upgrade_result) | {"version": 1}
        return self.result.model_validate(fields, extra="ignore")

    def read_spec(self, fields: dict[str, Any], result: Result) -> Spec:
        """The spec that gave a stored result."""
        if result.version == 1:
            fields = _upgraded(fields, self.upgrade_spec)
        return self.spec.model_validate(fields, extra="ignore")

    def prepare(
        self, spec: Spec, profile: Profile, dataset_sha256: Callable[[], str]
    ) -> tuple[Spec, list[str]]:
        """The spec as it is stored, if it suits the dataset, and its units."""
        spec = spec.checked(profile)
        if seeded := getattr(spec, "seeded", None):
            spec = seeded(dataset_sha256())
        units = self.split(spec, profile)
        advice = "Ask for fewer repetitions."
        enforce("max_units", len(units), what="Units in this job", advice=advice)
        return spec, units

    def run_here(
        self,
        fields: Mapping[str, Any],
        table: Table,
        outputs: Outputs,
        *,
        plan: Plan | None,
        dataset_sha256: Callable[[], str],
        track: Callable[[list[str]], Iterable[str]] = iter,
    ) -> tuple[Spec, Any]:
        """A whole job in this process, by the same steps as the service: its spec and result."""
        checked, units = self.prepare(self.parse(fields), table.profile, dataset_sha256)
        spec = self.spec.model_validate_json(checked.model_dump_json())
        task = Task(spec, table.where(spec.where), outputs, plan)
        self.preload()
        with one_blas_thread(self.name):
            return spec, self.finish(task, [self.run(task, unit) for unit in track(units)])

    def split(self, spec: Spec, profile: Profile) -> list[str]:
        """The units as JSON, which is how they are stored."""
        units = self.units.split(spec, profile) if self.units else []
        return [unit.model_dump_json() for unit in units]

    def run(self, task: Task[Any], unit: str) -> str:
        units = self._units()
        return units.run(task, units.unit.model_validate_json(unit)).model_dump_json()

    def finish(self, task: Task[Any], parts: Sequence[str]) -> Result:
        found = self.combine(task, self.read_parts(parts)) if self.units else self.combine(task)
        return _with_shared_notes(found, task)

    def preview(self, task: Task[Any], parts: Sequence[str]) -> Result:
        """A result for the parts that are finished so far."""
        if (preview := self._units().preview) is None:
            raise TypeError(f"The kind {self.name} has no preview.")
        return _with_shared_notes(preview(task, self.read_parts(parts)), task)

    def read_parts(self, parts: Sequence[str]) -> list[Model]:
        return [self._units().part.model_validate_json(part) for part in parts]

    def preload(self) -> None:
        """Import the kind's numerics ahead of its first job."""
        for function in (self.combine, self.units and self.units.run):
            if isinstance(function, Deferred):
                function.load()

    def _units(self) -> Units:
        if self.units is None:
            raise TypeError(f"The kind {self.name} has no units.")
        return self.units


def _with_shared_notes(result: Result, task: Task[Any]) -> Result:
    result.notes = [*task.spec.unknown_notes(task.table), *task.notes, *result.notes]
    return result


def _upgraded(fields: dict[str, Any], upgrade: Upgrade | None) -> dict[str, Any]:
    if upgrade:
        upgrade(fields := deepcopy(fields))
    return fields


def run_locally(
    kind: Kind, spec: Mapping[str, Any], table: Table, outputs: Outputs, *, plan: Plan | None = None
) -> Any:
    """The result of a spec that needs no `kind` or `dataset`, on a table that has no file."""
    fields = {"kind": kind.name, "dataset": "local", **spec}
    return kind.run_here(fields, table, outputs, plan=plan, dataset_sha256=lambda: "0" * 64)[1]

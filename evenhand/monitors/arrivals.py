"""A batch as records, and the values that a monitor has met in all its batches."""

import hashlib
import math
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from evenhand.errors import Conflict, InvalidInput, listing
from evenhand.files.batch import read_batch
from evenhand.files.options import ReadOptions
from evenhand.limits import enforce
from evenhand.methods.arrays import Codes
from evenhand.model import Model
from evenhand.monitors.baseline import Baseline
from evenhand.monitors.records import (
    FAVORABLE,
    MAX_SCORE,
    NOT_GIVEN,
    SCORE_PARTS,
    UNFAVORABLE,
    Records,
    record_type,
)
from evenhand.monitors.spec import MonitorSpec
from evenhand.monitors.times import read_periods
from evenhand.tables import Attribute, Label, Notation, Score, Table, value_key
from evenhand.tables.copies import copy_column_name
from evenhand.tables.dates import ISO
from evenhand.tables.profile import name_key
from evenhand.tables.unknown import means_unknown
from evenhand.tables.values import Style, value_keys

Inputs = tuple[Codes, Codes]
"""As `Baseline.read` gives them."""


@dataclass(frozen=True)
class Arrival:
    """A batch. Its codes of groups count from 1 in its own `groups`."""

    records: Records
    groups: list[list[str]]
    values: dict[str, list[str]]
    """Of the `decision` and the `outcome`, unless they are cut from numbers."""
    absent: list[str]
    """The monitor's columns that it lacks."""
    notation: Notation
    labels: dict[str, Label]
    """Those by which it was read."""


class Vocabulary(Model):
    groups: list[list[str]] = Field(default_factory=list)
    """For each attribute, the names of the codes from 1 up."""
    values: dict[str, list[str]] = Field(default_factory=dict)

    def joined(self, spec: MonitorSpec, arrival: Arrival) -> tuple["Vocabulary", Records]:
        """With the batch's groups and values, and the batch's records in those codes."""
        if arrival.labels != spec.labels:
            raise Conflict("The monitor's labels changed while the batch was read. Send it again.")
        records, groups = arrival.records.copy(), []
        for place, names in enumerate(arrival.groups):
            known = _with(self.groups[place] if self.groups else [], names)
            codes = {key: code for code, key in enumerate(known, 1)}
            lookup = np.array([NOT_GIVEN, *(codes[value_key(name)] for name in names)])
            records["groups"][:, place] = lookup[records["groups"][:, place]]
            groups.append(list(known.values()))
        enforce(
            "max_monitor_groups",
            math.prod(max(len(names), 1) for names in groups),
            what=f"Groups that {listing(each.column for each in spec.sensitive)} would make",
            advice="Correct the batch, or make a monitor that merges values with `cuts` or `rest`.",
        )
        values = {
            role: list(_with(self.values.get(role, []), arrival.values.get(role, [])).values())
            for role in spec.labels
        }
        for role, label in spec.labels.items():
            require_explained(label, values[role])
        return Vocabulary(groups=groups, values=values), records

    def require_same_meaning(self, before: MonitorSpec, after: MonitorSpec) -> None:
        """A label may come to list more values, but the rows so far must read as they did."""
        for role in ("prediction", "outcome"):
            old, new = getattr(before, role), getattr(after, role)
            if old == new:
                continue
            seen = self.values.get("decision" if old is before.labels["decision"] else role, [])
            if not (old and new) or _meaning(old, seen) != _meaning(new, seen):
                raise InvalidInput(
                    f"`{role}` can only come to list more values, since the counts so far rest on "
                    "it. For any other change, make a new monitor."
                )
            require_explained(new, seen)


def _meaning(label: Label, values: list[str]) -> object:
    favorable = [value_key(value) in value_keys(label.favorable) for value in values]
    return label.model_dump(exclude={"favorable", "unfavorable"}), label.blank, favorable


def _with(known: list[str], names: list[str]) -> dict[str, str]:
    """By key, each in the first of its spellings by the alphabet, whichever came first."""
    spellings: dict[str, str] = {}
    for name in (*known, *names):
        spellings[value_key(name)] = min(name, spellings.get(value_key(name), name))
    return spellings


def require_explained(label: Label, values: list[str]) -> None:
    """As in an audit of all the batches: unless `unfavorable` is given, one other value is that."""
    listed = value_keys(label.favorable) | value_keys(label.unfavorable)
    others = [value for value in values if value_key(value) not in listed]
    if len(others) > (label.unfavorable is None):
        raise InvalidInput(
            f"Column {label.column!r} would hold {listing(others)}, which the monitor does not "
            "explain. Correct the batch, or change the monitor to list each value in `favorable` "
            "or `unfavorable`."
        )


def _table(body: bytes | Path, content_type: str | None, options: ReadOptions) -> Table:
    content = body if isinstance(body, bytes) else body.read_bytes()
    return read_batch(content, content_type=content_type, options=options).table


def read_inputs(
    baseline: Baseline, body: bytes | Path, content_type: str | None, options: ReadOptions
) -> Inputs:
    return baseline.read(_table(body, content_type, options))


def read_arrival(
    spec: MonitorSpec,
    baseline: Baseline | None,
    body: bytes | Path,
    content_type: str | None,
    options: ReadOptions,
    now: float,
    inputs: Inputs | None = None,
) -> Arrival:
    """`inputs` stand in for the batch's own features."""
    table = _table(body, content_type, options)
    if copies := copy_column_name(table.names):
        raise InvalidInput(
            f"Column {copies!r} shows that the batch holds imputed copies of rows. A monitor would "
            "take each copy for other people, and its guesses for facts. Send the original rows."
        )
    present, absent = set(map(name_key, table.names)), []

    def has(column: str) -> bool:
        if name_key(column) not in present:
            absent.append(column)
        return name_key(column) in present

    records = np.zeros(table.height, record_type(spec, baseline))
    records["key"] = _keys(table, spec.id_column)
    if baseline:
        records["bins"], records["levels"] = inputs or baseline.read(table)
    # With styles of its own, no cell takes its meaning from the other rows of its batch.
    dated = [each.column for each in spec.sensitive if date in map(type, each.cuts or [])]
    styles = {name_key(column): Style(date_format=ISO) for column in dated}
    table = Table(table.source, table.notation.but(styles=styles))
    if has(spec.time_column):
        records["period"] = read_periods(table, spec.time_column, spec.calendar, now)
    groups: list[list[str]] = [[] for _ in spec.sensitive]
    for place, attribute in enumerate(spec.sensitive):
        if has(attribute.column):
            records["groups"][:, place], groups[place] = _groups(table, attribute)
    values = {}
    for role, label in spec.labels.items():
        if has(label.column):
            records[role], values[role] = _sides(table, label)
    if spec.score and has(spec.score.column):
        records["score"] = _scores(table, spec.score)
    wanted = [spec.time_column, *(each.column for each in spec.sensitive)]
    wanted += [each.column for each in (spec.prediction, spec.outcome, spec.score) if each]
    for feature in baseline.features if baseline else []:
        if feature.column not in wanted:
            wanted.append(feature.column)
            has(feature.column)
    if present.isdisjoint(map(name_key, wanted)):
        raise InvalidInput(
            f"Beside its ids the batch has none of the monitor's columns, {listing(wanted)}. "
            f"It has {listing(table.names)}."
        )
    return Arrival(records, groups, values, absent, table.notation, spec.labels)


def _keys(table: Table, column: str) -> NDArray[np.uint64]:
    ids = table.ids(column)
    if len(ids) > 1 and ids.n_unique() < len(ids):
        repeated = ids.filter(ids.is_duplicated())[0]
        first, second = map(table.row_number, (ids == repeated).arg_true()[:2])
        raise InvalidInput(
            f"Column {ids.name!r} has the id {table.cells(column)[ids.index_of(repeated) or 0]!r} "
            f"in row {first:,} and again in row {second:,}. A batch may hold each id only once."
        )
    hashed = hashlib.blake2s
    digests = [hashed(text.encode()).digest()[:8] for text in ids.to_list()]
    return np.frombuffer(b"".join(digests), "<u8")


def _groups(table: Table, attribute: Attribute) -> tuple[Codes, list[str]]:
    codes, names = attribute.values(table)
    reference = value_key(attribute.reference)

    def group(name: str) -> str | None:
        if value_key(name) == reference:
            return name
        return None if attribute.unknown is None and means_unknown(name) else attribute.rest or name

    merged = [group(name) for name in names]
    found = {name: code for code, name in enumerate(dict.fromkeys(filter(None, merged)), 1)}
    lookup = [found[name] if name else NOT_GIVEN for name in merged]
    return np.array([*lookup, NOT_GIVEN])[codes], list(found)


def _sides(table: Table, label: Label) -> tuple[Codes, list[str]]:
    """A blank stays "not given" here, whatever it means, so that it replaces nothing."""
    if label.is_cut:
        numbers = table.numbers(label.column)
        return np.where(np.isnan(numbers), NOT_GIVEN, label.cut(numbers) + UNFAVORABLE), []
    found, favorable = table.categories(label.column), value_keys(label.favorable)
    sides = [FAVORABLE if key in favorable else UNFAVORABLE for key in found.keys]
    return np.array([*sides, NOT_GIVEN])[found.codes], found.names


def _scores(table: Table, score: Score) -> Codes:
    scores = score.read(table)
    if (np.abs(scores) > MAX_SCORE).any():
        raise InvalidInput(f"Column {score.column!r} has a score beyond {MAX_SCORE:,.0f}.")
    parts = np.rint(np.nan_to_num(scores) * SCORE_PARTS).astype(np.int64)
    return np.where(np.isnan(scores), NOT_GIVEN, 2 * parts + 1)

"""The rows that every model has a value for, read as an audit would read them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evenhand.analyses.audit.sample import Sample, read_sample
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.compare.spec import CompareSpec, Contender
from evenhand.analyses.people import read_people
from evenhand.analyses.rows import UsableRows, usable_rows
from evenhand.methods.arrays import Floats
from evenhand.methods.metrics.scores import quantiles
from evenhand.tables import Table, describe_group, read_groups

MUCH_LOST = 0.05
# An intersection has small groups, in which a stray blank would be that share.
MANY_LOST = 10


class Entrant(NamedTuple):
    """One model on the shared rows."""

    model: Contender
    audit: AuditSpec
    sample: Sample
    signed_score: Floats | None
    """Its score, with the sign that makes high favorable."""


def read_entrants(spec: CompareSpec, table: Table) -> tuple[list[Entrant], str | None]:
    """And the result's `incomplete`."""
    rows = usable_rows(
        table,
        required={
            f"{role} of {model.name}": getattr(model, role)
            for model in spec.models
            for role in ("prediction", "score")
        },
    )
    everyone = read_people(table, spec.count)
    for model in spec.models:
        everyone.require_meaning_of_blanks(model.prediction)
    shared = spec.model_dump(exclude={"kind", "models", "checks"}) | {"kind": "audit"}
    audits = [
        AuditSpec.model_validate(
            shared | model.model_dump(include={"prediction" if model.prediction else "score"})
        )
        for model in spec.models
    ]
    sample = read_sample(audits[0], rows.table)
    is_whole = sample.table.height == rows.table.height
    used = np.s_[:] if is_whole else np.isin(rows.table.row_numbers, sample.table.row_numbers)

    entrants = []
    for model, audit in zip(spec.models, audits, strict=True):
        signed_score = None
        if model.score:
            signed_score = rows[f"score of {model.name}"][used] * model.score.sign
        if signed_score is None or model.prediction:
            decision = rows[f"prediction of {model.name}"][used]
        else:
            decision = (signed_score > quantiles(signed_score, sample.weight, [0.5])[0]).view(
                np.int8
            )
        own = replace(sample, decision=decision, score=None, scored_well=None)
        entrants.append(Entrant(model, audit, own, signed_score))
    return entrants, _incomplete(spec, table, rows)


def _incomplete(spec: CompareSpec, table: Table, rows: UsableRows) -> str | None:
    """A model could look fair by giving no answer for those whom it would refuse."""
    if rows.table.height == table.height:
        return None
    people, weight = (
        np.fmax(table.numbers(column), 0) if column else np.ones(table.height)
        for column in (spec.count, spec.weight)
    )
    mass, losses = people * weight, []
    for selection in spec.selections:
        groups = read_groups(table, selection)
        sums = (
            np.bincount(groups.codes + 1, m)[1:]
            for m in (people * ~rows.kept, mass * ~rows.kept, mass)
        )
        losses += [
            (part / whole, describe_group(label), " and ".join(groups.columns))
            for lost, part, whole, label in zip(*sums, groups.labels, strict=True)
            if whole and (len(selection) == 1 or lost >= MANY_LOST or part == whole)
        ]
    share, group, column = max(losses, default=(0, "", ""))
    if share < MUCH_LOST:
        return None
    return (
        f"Of those whose {column} is {group[:80]!r}, {share:.0%} lack some model's value and are "
        "left out for every model. Say what a blank means, or leave those rows out with “where”."
    )

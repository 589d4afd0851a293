"""Streams a dataset through a plan, keeping only a sample of the rows for drift and evidence."""

from evenhand.analyses import KINDS
from evenhand.analyses.kind import Task
from evenhand.analyses.outputs import unchanged
from evenhand.analyses.transform.effects import Effects
from evenhand.analyses.transform.result import TransformResult
from evenhand.analyses.transform.spec import TransformSpec
from evenhand.errors import InvalidInput, listing
from evenhand.plans.apply import Transform
from evenhand.plans.drift import Comparison, unchecked
from evenhand.plans.plan import Transformed
from evenhand.plans.sample import Sample, evidence_rows
from evenhand.tables import Notation, Table


def transform(task: Task[TransformSpec]) -> TransformResult:
    spec, table, plan = task.spec, task.table, task.plan
    if plan is None:
        raise InvalidInput(f"There is no plan {spec.plan!r}.")
    run = Transform(plan, table, seed=spec.seed, on_unknown=spec.on_unknown)
    size = evidence_rows(len(plan.features))
    effects, sample = Effects(plan), Sample(plan, table, size, task.random())
    measure = KINDS[plan.type].evidence

    def watch(batch: Table, done: Transformed) -> None:
        effects.add(batch, done)
        sample.add(batch, done.columns if measure else ())

    frames, notation = run.streamed(watch)
    reads_alike = notation.but(bare_columns=()) == table.notation.but(bare_columns=())
    known = unchanged(table, list(effects.changed)) if reads_alike else []
    dataset = task.outputs.rows(frames, name="transformed", notation=notation, known=known)

    before = Table(sample.before, run.notation)
    unknown, notes = effects.unseen_rows / table.height, _reading_notes(table, run.notation)
    drift, evidence, is_own_data = unchecked(unknown=unknown), None, False
    if measure:
        after = Table(sample.after, run.notation)
        evidence, remarks = measure(plan, before, after, spec.seed, spec.confidence)
        notes += remarks
    if reference := plan.drift_reference:
        comparison = Comparison(plan, reference, before)
        drift = comparison.measure(unknown=unknown, confidence=spec.confidence)
        is_own_data = comparison.is_own_data
    if is_own_data and (evidence or plan.decision_column):
        notes.append(
            "These are the rows that the plan was fitted to, so what is measured here flatters it. "
            "Rely on the job that fitted it, which measured on held-out rows."
        )
    if drifted := [feature.column for feature in drift.features if feature.detected]:
        notes.insert(
            0,
            f"The batch has drifted from the plan's data in {listing(drifted)}. Check how it was "
            "made, or fit a new plan on recent rows.",
        )
    return TransformResult(
        rows=table.rows,
        dataset=dataset,
        plan_type=plan.type,
        seed=run.tally.seed,
        columns=list(effects.changed),
        changed=effects.changed,
        decisions=effects.decisions,
        rows_kept=run.tally.rows_kept,
        kept=effects.kept,
        out_of_range=run.tally.out_of_range,
        unknown_group=run.tally.unknown_group,
        evidence=evidence,
        drift=drift,
        is_own_data=is_own_data,
        notes=[*notes, *plan.notes],
    )


def _reading_notes(table: Table, used: Notation) -> list[str]:
    """Where the plan read the dataset otherwise than its upload did."""
    notes = []
    if markers := [marker for marker in used.missing if marker not in table.notation.missing]:
        notes.append(f"Read {listing(markers)} as missing, as in the plan's data.")
    if used.decimal_mark != table.notation.decimal_mark:
        notes.append(
            f"Read {used.decimal_mark!r} as the decimal mark, as in the plan's data. If this file "
            "has the other, upload it with `decimal`."
        )
    return notes

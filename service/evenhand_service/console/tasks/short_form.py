"""A task's form: the fields of the full form that it asks for, with fewer parts and plain words."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from evenhand.errors import InvalidInput
from evenhand.tables import ColumnProfile
from evenhand_service.console.forms.entries import Entries
from evenhand_service.console.forms.fields import Choice, Field, Group, Rows
from evenhand_service.console.forms.form import Form
from evenhand_service.console.tasks.suggestions import SUGGESTED, chosen_columns, note
from evenhand_service.console.tasks.task import Question, Task

F = TypeVar("F", bound=Field)

MAX_TICKS = 20

_SIDES = {"high": "A higher number", "low": "A lower number"}
_MEASURES = {
    "disparate_impact": "Ratio of the shares selected",
    "demographic_parity": "Gap in the shares selected",
    "equal_opportunity": "Gap among those who turn out well",
    "equalized_odds": "Gap in either kind of error",
}
_CAPTIONS = {"favorable": _SIDES, "target_favorable": _SIDES, "metric": _MEASURES}
_WORDS = {
    "reference": ("Compare with", "By default the largest group."),
    "cuts": ("Split into ranges at", "39 makes the groups “up to 39” and “over 39”."),
    "favorable": ("Which is good for the person?", ""),
    "unfavorable": ("Which is bad for the person?", "Every value needs a side."),
    "favorable_at_least": ("Good if at least", ""),
    "favorable_at_most": ("Or good if at most", ""),
    "prediction": ("Its decision", ""),
    "score": ("Its score", ""),
    "name": ("Name", ""),
    "metric": ("Measure", ""),
    "max": ("At most", "For a gap: 0.05 is five points."),
    "min": ("Or at least", "For the ratio."),
}
_LEFT_OUT = {
    *("rest", "unknown", "probability", "classes", "attribute", "worse_by"),
    *("favorable_above", "favorable_below", "top"),
}
_TITLE = Question("title", "A title for the report", "To find it again.", required=False)


def short_form(task: Task, full: Form) -> Form:
    """Whatever else the entries set stays in sight, under `more`: what is shown is what runs."""
    fields = {field.key: field for field in full.main + full.more if field.key not in task.fixed}
    main = [
        _asked(task, question, fields.pop(question.key), full)
        for question in (*task.questions, _TITLE)
        if question.key in fields
        and (not question.only_if_found or chosen_columns(full, question.key))
    ]
    more = [field for field in fields.values() if _is_set(field, full.entries)]
    return replace(full, main=main, more=more)


def unseen(task: Task, full: Form, short: Form) -> Entries:
    """What the full form would hold beyond the short one, and what was suggested."""
    shown = {field.key for field in short.main + short.more}
    entries = full.showing(task.fixed).entries
    return {name: texts for name, texts in entries.items() if _key(name) not in shown} | {
        name: texts for name, texts in full.entries.items() if name.startswith(SUGGESTED)
    }


def answers(task: Task, short: Form) -> dict[str, Any]:
    """The values to run with, once every question that needs an answer has one."""
    values = short.read()
    faults = [
        f"{question.key}: {fault}"
        for question in task.questions
        for fault in _faults(question, values)
    ]
    if faults:
        raise InvalidInput(" ".join(faults))
    return values | dict(task.fixed)


def _faults(question: Question, values: dict[str, Any]) -> Iterator[str]:
    value = values.get(question.key)
    if value is None and question.required and question.unless not in values:
        yield "this needs an answer."
    if question.key in ("prediction", "outcome", "score", "stages", "models"):
        for part in _objects(value):
            if part.keys() <= {"column", "unfavorable"} and "column" in part:
                yield f"say what is good for the person in {part['column']!r}."


def _key(name: str) -> str:
    return name.partition(".")[0].partition(":")[0]


def _is_set(field: Field, entries: Entries) -> bool:
    if not any(_key(name) == field.key for name in entries):
        return False
    try:
        return field.read(entries, field.key) not in (None, field.default)
    except InvalidInput:
        return True


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _objects(inner)


def _asked(task: Task, question: Question, field: Field, full: Form) -> Field:
    field = replace(
        field,
        label=question.label,
        description=question.hint if question.required else f"Optional. {question.hint}",
        required=question.required and not question.unless,
        suggested=note(full, question.key),
    )
    if isinstance(field, Choice):
        if question.required:
            field = replace(field, default=None)
        captions = dict(question.captions) or _CAPTIONS.get(field.key, {})
        chosen = full.entries.get(field.key, [])
        offered = [*captions, *chosen] if captions else field.options
        options = {text: value for text, value in field.options.items() if text in offered}
        return replace(field, options=options, captions=captions)
    left_out = _needless(task, chosen_columns(full, question.key))
    try:
        held = {key for part in _objects(field.read(full.entries, field.key)) for key in part}
    except InvalidInput:
        held = left_out | {"probabilities"}
    return in_plain_words(field, left_out - held, keeps_other="probabilities" in held)


def _needless(task: Task, columns: Sequence[ColumnProfile]) -> set[str]:
    """The parts that a question can do without, given its columns."""
    needs = {
        "reference": task.kind == "adjusted_gap",
        "favorable_at_least": any(c.is_numeric and c.distinct > 2 for c in columns),
        "favorable_at_most": any(c.is_numeric and c.distinct > 2 for c in columns),
        "favorable": not columns
        or any(not c.is_numeric or c.distinct <= MAX_TICKS for c in columns),
        "cuts": any(c.distinct > 2 for c in columns),
        "unfavorable": any(c.missing or 2 < c.distinct <= MAX_TICKS for c in columns),
    }
    return _LEFT_OUT | {key for key, is_needed in needs.items() if not is_needed}


def in_plain_words(field: F, left_out: Collection[str], *, keeps_other: bool = False) -> F:
    """Without the optional parts that are `left_out`."""
    if isinstance(field, Rows):
        other = field.other if keeps_other else None
        return replace(field, row=in_plain_words(field.row, left_out), other=other)
    if not isinstance(field, Group):
        return field
    parts = []
    for part in field.fields:
        if part.key in _WORDS:
            part = replace(part, label=_WORDS[part.key][0], description=_WORDS[part.key][1])
        if isinstance(part, Choice):
            part = replace(part, captions=_CAPTIONS.get(part.key, {}))
        if part.required or part.key not in left_out:
            parts.append(in_plain_words(part, left_out))
    return replace(field, fields=parts)

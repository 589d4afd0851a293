"""Which of a dataset's columns are put forward for each of a task's questions."""

from collections.abc import Collection, Mapping
from typing import Any

from evenhand.resources import Dataset
from evenhand.tables import ColumnProfile
from evenhand_service.console.forms.entries import Entries
from evenhand_service.console.forms.fields import Choices, Field, Group, Rows
from evenhand_service.console.forms.form import Form
from evenhand_service.console.tasks.roles import MAX_LABEL_VALUES, Role
from evenhand_service.console.tasks.task import Question, Task

MAX_SUGGESTED = 40
SUGGESTED = "suggested:"
"""Before a question's key, the entry that remembers its suggestion."""


def chosen_columns(form: Form, key: str) -> list[ColumnProfile]:
    return [
        form.columns[text]
        for name, texts in form.entries.items()
        if name == key or (name.startswith(f"{key}.") and name.endswith(".column"))
        for text in texts
        if text in form.columns
    ]


def with_suggestions(task: Task, full: Form, dataset: Dataset, given: Mapping[str, Any]) -> Form:
    """The full form with what is `given`, and likely columns for the questions left open."""
    fields = {field.key: field for field in full.main + full.more}
    values, form = dict(given), full.showing(given)
    taken = {column.name for key in given for column in chosen_columns(form, key)}
    remembered: Entries = {}
    for question in task.questions:
        if question.key in given or not (columns := _likely(question, dataset, taken)):
            continue
        remembered[SUGGESTED + question.key] = [column.name for column in columns]
        # A second answer where one will do is only mentioned.
        others = {question.unless, *(q.key for q in task.questions if q.unless == question.key)}
        if not others & values.keys():
            values[question.key] = _answer(fields[question.key], columns)
        taken |= {column.name for column in columns}
    # A spec's default is no answer to a question that needs one.
    unanswered: Entries = {q.key: [] for q in task.questions if q.required and q.key not in values}
    return full.holding(full.showing(values).entries | unanswered | remembered)


def note(form: Form, key: str) -> str:
    suggested = form.entries.get(SUGGESTED + key, [])
    chosen = [column.name for column in chosen_columns(form, key)]
    if suggested and set(chosen) == set(suggested):
        return f"Suggested from the file. Check {'them' if len(chosen) > 1 else 'it'}."
    return f"It might be `{suggested[0]}`." if len(suggested) == 1 and not chosen else ""


def _likely(question: Question, dataset: Dataset, taken: Collection[str]) -> list[ColumnProfile]:
    free = [column for column in dataset.columns if column.name not in taken]

    def having(role: Role) -> list[ColumnProfile]:
        columns = role.candidates(free, dataset.rows)[: role.most]
        return columns if len(columns) >= role.least else []

    found = {column.name: column for role in question.suggests for column in having(role)}
    columns = [*found.values()] or (having(question.or_else) if question.or_else else [])
    if question.key == "models":
        columns = _of_one_sort(columns)
    # Nobody would check a longer list.
    return columns[: question.most] if len(columns) <= MAX_SUGGESTED else []


def _is_score(column: ColumnProfile) -> bool:
    return column.distinct > MAX_LABEL_VALUES


def _of_one_sort(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """A score and a decision in one file are mostly of the same model."""
    sorts = ([c for c in columns if _is_score(c) == is_score] for is_score in (False, True))
    return next((alike for alike in sorts if len(alike) > 1), [])


def _answer(field: Field, columns: list[ColumnProfile]) -> Any:
    """Columns alone. What is favorable, only the user can say."""
    if field.key == "models":
        key = "score" if _is_score(columns[0]) else "prediction"
        return [{"name": column.name, key: {"column": column.name}} for column in columns]
    if isinstance(field, Rows):
        return [{"column": column.name} for column in columns]
    if isinstance(field, Group):
        return {"column": columns[0].name}
    return [column.name for column in columns] if isinstance(field, Choices) else columns[0].name

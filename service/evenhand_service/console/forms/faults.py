"""A refusal, taken apart into what it says of each field."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand_service.console.forms.advice import advice
from evenhand_service.console.forms.entries import Entries
from evenhand_service.console.forms.fields import PLAN_NAME, Field, within

# Pydantic's sentences.
_PLAIN = {
    r"Field required.*": "Fill this in",
    r"(List|Dictionary|Value) should have at least 1 item.*": "Choose at least one",
    r"(?:List|Dictionary|Value) should have (at \w+ [0-9]+) item.*": r"Give \1",
    re.escape(f"String should match pattern '{PLAN_NAME}'"): (
        "Use up to 100 digits, letters from a to z, points, hyphens and underscores, "
        "and begin with a letter or a digit"
    ),
    r"String should have": "Write",
    r"Input should be a valid integer.*": "It must be a whole number",
    r"Input should be": "It must be",
    r"greater than or equal to": "at least",
    r"less than or equal to": "at most",
}
# Of a union's members, these are the ones that the user did not mean.
_OTHER_SHAPE = re.compile(r"Input should be a valid (?!integer,)|there is no such field")


@dataclass(frozen=True)
class Fault:
    text: str
    field: Field | None = None
    also: frozenset[str] = frozenset()
    """The keys of the fields that its advice names."""


def faults_of(message: str, fields: Sequence[Field], entries: Entries) -> list[Fault]:
    by_key = {field.key: field for field in fields}
    titles = {part.key: part.title for part in within(fields)}
    titles |= {field.key: field.title for field in fields}
    start = rf"(?:^|(?<=[.?] ))((?:{'|'.join(by_key)})(?:[.\[]\S.*?)??): "
    loose, *rest = re.split(start, re.sub(r" And [0-9]+ more\.$", "", message))
    said: dict[tuple[str, str], list[str]] = {("", ""): [loose]} if loose else {}
    for path, sentence in zip(rest[::2], rest[1::2], strict=True):
        key, *steps = re.split(r"[.\[]", path)
        said.setdefault((key, _place(by_key[key], steps)), []).append(sentence.strip())
    meant = {key for (key, _), each in said.items() if not all(map(_OTHER_SHAPE.match, each))}
    faults = []
    for (key, place), sentences in said.items():
        if key in meant and not (sentences := [s for s in sentences if not _OTHER_SHAPE.match(s)]):
            continue
        text = _plain(sentences)
        named = [name for name in re.findall(r"([a-z_]+)(?:`|=|\.\w+`)", text) if name in by_key]
        field = by_key.get(key) or _concerned(text, named, by_key, entries)
        faults.append(Fault(place + advice(text, titles), field, frozenset(named)))
    return faults


def _concerned(
    text: str, named: list[str], by_key: dict[str, Field], entries: Entries
) -> Field | None:
    """The field that holds the column of which the text speaks, or else the first that it names."""
    holding = []
    if column := re.match(r"Column '(.+?)'", text):
        keys = [name.partition(".")[0] for name, texts in entries.items() if column[1] in texts]
        holding = [key for key in keys if key in by_key]
    likeliest = [*(key for key in named if key in holding), *holding, *named]
    return by_key[likeliest[0]] if likeliest else None


def _place(field: Field, steps: list[str]) -> str:
    """The labels on the way to the part at fault. A path also has numbers and names of types."""
    titles = []
    for step in steps:
        if part := next((part for part in field.parts if part.key == step), None):
            field = part
            titles.append(part.title)
    return f"{', '.join(titles)}: " if titles else ""


def _plain(sentences: list[str]) -> str:
    plain = []
    for sentence in dict.fromkeys(sentences):
        text = sentence.removesuffix(".")
        for pattern, words in _PLAIN.items():
            text = re.sub(pattern, words, text)
        plain.append(text[:1].upper() + text[1:] + "." * sentence.endswith("."))
    return " ".join(dict.fromkeys(plain)).replace(". It must be", ", or")

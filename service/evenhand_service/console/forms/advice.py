"""Messages are written for the API. Here they get the words that the screen has."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from evenhand.analyses import KINDS
from evenhand.files.reading import ReadOptions
from evenhand.model import Model
from evenhand.monitors.spec import MonitorSpec
from evenhand_service.console.forms.fields import within
from evenhand_service.console.forms.schema import fields_of
from evenhand_service.console.wording import heading

_NAME = r"[a-z][a-z_]*"
_TERM = re.compile(
    r"(?P<own>(?<!\w)'[^']*'|(?<![\w{])\"[^\"]*\")"  # The user's own text stays as it is.
    r"|(?:(?<=: )|(?<=as in ))(?P<object>\{\"[^{}]*\})"
    rf"|`(?P<emptied>{_NAME}): \[\]`"
    rf"|`(?P<key>{_NAME}(?:\.{_NAME})*)`"
    rf"|(?P<give>\bgive )?\b(?P<option>{_NAME})=(?P<value>{_NAME}|NA)\b"
    r"|\[null\]|\bnull\b(?: \(a blank\))?"
)
_READING = "“How to read the file”"


@cache
def _keys() -> frozenset[str]:
    """Of the fields of every form, and of their parts."""
    models: list[type[Model]] = [ReadOptions, MonitorSpec, *(kind.spec for kind in KINDS.values())]
    return frozenset(part.key for model in models for part in within(fields_of(model)))


def advice(message: object, titles: Mapping[str, str] | None = None) -> str:
    """`titles` are the labels of the form that is in sight, by their keys."""
    titles = titles or {}
    elsewhere = []

    def label(key: str) -> str:
        title = f"“{titles.get(key) or heading(key)}”"
        # In a spec, `columns` is no reading option.
        if key in ReadOptions.model_fields and key not in (*titles, "columns"):
            elsewhere.append(title)
        return title

    def reword(term: re.Match[str]) -> str:
        if term["own"]:
            return term[0]
        if term["object"]:
            with suppress(ValueError):
                pairs = json.loads(term[0]).items()
                return " and ".join(f"{label(key)} set to {value}" for key, value in pairs)
            return term[0]
        if term["emptied"]:
            return f"a tick at “(none of them)” under {label(term['emptied'])}"
        if term["key"]:
            # Values and the names of added columns come in backticks too.
            if term["key"].partition(".")[0] not in titles.keys() | _keys():
                return f"“{term['key']}”"
            return " under ".join(map(label, reversed(term["key"].split("."))))
        if term["option"]:
            value = {"true": "yes", "false": "no"}.get(term["value"], term["value"])
            verb = "set {} to" if term["give"] else "{} set to"
            return f"{verb.format(label(term['option']))} “{value}”"
        return "“(blank)”"

    text = _TERM.sub(reword, str(message))
    if not elsewhere:
        return text
    options = " and ".join(dict.fromkeys(elsewhere))
    return f"{text} To set {options}, upload the file again and open {_READING}."

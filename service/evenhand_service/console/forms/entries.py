"""What a browser sends of a form: for each input's name, its texts."""

from contextlib import AbstractAsyncContextManager
from urllib.parse import parse_qs

from fastapi import Request
from starlette.datastructures import FormData

from evenhand.errors import InvalidInput
from evenhand_service.api.bodies import read_body, read_form

Entries = dict[str, list[str]]
"""A name is the path to a field, such as `sensitive.0.reference`."""


def first(entries: Entries, name: str) -> str:
    return next(iter(entries.get(name, [])), "")


async def read_entries(request: Request) -> Entries:
    body = await read_body(request, "max_spec_bytes")
    # Browsers send every line break as CR LF, even one within a column's name.
    return parse_qs(body.decode(errors="replace").replace("%0D%0A", "%0A"))


def read_file_form(request: Request) -> AbstractAsyncContextManager[FormData]:
    if "content-type" not in request.headers:
        raise InvalidInput("The form has no file.")
    return read_form(request)


def entries_beside_file(form: FormData) -> Entries:
    return {name: [text for text in form.getlist(name) if isinstance(text, str)] for name in form}

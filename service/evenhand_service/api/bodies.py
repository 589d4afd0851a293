"""Request and response bodies.

Routes read their own bodies, since FastAPI would take a declared one before the key is checked.
"""

import codecs
import json
import re
import shutil
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.types import Receive, Scope, Send

from evenhand.errors import InvalidInput, listing
from evenhand.limits import MIB, enforce
from evenhand_service.actions.datasets import Download, Upload
from evenhand_service.readers import PLAIN_BYTES, is_plain
from evenhand_service.service import Service

_ADVICE = {"max_transform_bytes": "Upload it as a dataset and submit a `transform` job."}


async def _stream(request: Request, limit: str) -> AsyncGenerator[bytes, None]:
    def check(size: int) -> None:
        enforce(limit, size, what="Bytes in the request", advice=_ADVICE.get(limit, ""))

    check(int(request.headers.get("content-length", 0)))
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        check(size)
        yield chunk


async def read_body(request: Request, limit: str) -> bytes:
    return b"".join([chunk async for chunk in _stream(request, limit)])


async def save_body(request: Request, path: Path, limit: str) -> Path:
    with path.open("wb") as destination:
        async for chunk in _stream(request, limit):
            destination.write(chunk)
    return path


async def read_batch_body(
    request: Request, service: Service, cleanup: ExitStack, *, encoding: str | None
) -> bytes | Path:
    """A plain batch in memory, and any other in a scratch file that `cleanup` removes."""
    chunks, start = _stream(request, "max_transform_bytes"), b""
    async for chunk in chunks:
        start += chunk
        if len(start) > PLAIN_BYTES:
            break
    if is_plain(start, encoding):
        return start
    path = cleanup.enter_context(service.disk.scratch()) / "batch"
    with path.open("wb") as file:
        file.write(start)
        async for chunk in chunks:
            file.write(chunk)
    return path


async def read_json(request: Request) -> Any:
    body = (await read_body(request, "max_spec_bytes")).removeprefix(codecs.BOM_UTF8)
    try:
        # Unlike Python's parser, this refuses lone surrogates and deep nesting. It passes a NaN,
        # so that the model names the field.
        from_json(body, allow_inf_nan=True)
    except ValueError as error:
        raise InvalidInput(f"The body is not valid JSON: {error}.") from None
    return json.loads(body, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [name for name, count in Counter(n for n, _ in pairs).items() if count > 1]:
        raise InvalidInput(f"{listing(repeated)} is given twice in one JSON object. Keep one.")
    return dict(pairs)


@asynccontextmanager
async def read_form(request: Request) -> AsyncIterator[FormData]:
    parser = MultiPartParser(request.headers, _stream(request, "max_upload_bytes"), max_files=1)
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise InvalidInput(f"The form cannot be read: {error.message}") from None
    try:
        yield form
    finally:
        await form.close()


async def save_form_file(form: FormData, folder: Path, *, name: str | None = None) -> Upload:
    file = form.get("file")
    if not isinstance(file, UploadFile):
        raise InvalidInput("The form has no file in its field `file`.")
    path = folder / "upload"
    with path.open("wb") as destination:
        await run_in_threadpool(shutil.copyfileobj, file.file, destination)
    return Upload(path, name or file.filename, file.content_type)


async def save_upload(request: Request, folder: Path, *, name: str | None) -> Upload:
    """Stream the raw body, or the form's file, into the folder."""
    content_type = request.headers.get("content-type", "")
    if content_type.lower().startswith("multipart/form-data"):
        async with read_form(request) as form:
            if others := sorted(set(form) - {"file"}):
                raise InvalidInput(
                    f"The form's only field is `file`, not {others[0]!r}. Options go in the query."
                )
            return await save_form_file(form, folder, name=name)
    path = await save_body(request, folder / "upload", "max_upload_bytes")
    return Upload(path, name, content_type or None)


def json_response(model: BaseModel, *, status: int = 200, location: str | None = None) -> Response:
    headers = {"Location": location} if location else None
    return Response(model.model_dump_json(), status, headers, media_type="application/json")


def attachment(name: str, *, inline: bool = False) -> dict[str, str]:
    """With `inline`, a browser shows the body, and uses the name if it is saved."""
    plain = re.sub(r"[^\w.@-]", "_", name, flags=re.ASCII)
    exact = "" if plain == name else f"; filename*=utf-8''{quote(name, safe='')}"
    how = "inline" if inline else "attachment"
    return {"Content-Disposition": f'{how}; filename="{plain}"{exact}'}


class DownloadResponse(FileResponse):
    """Removes its file afterwards, even if the client hangs up."""

    def __init__(self, download: Download) -> None:
        super().__init__(download.path, media_type=download.media_type, filename=download.name)
        self.chunk_size = MIB
        self.headers["Accept-Ranges"] = "none"
        self._cleanup = download.cleanup

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The file is written anew for each request, so pieces of two need not fit together.
        headers = [header for header in scope["headers"] if header[0] != b"range"]
        with self._cleanup:
            await super().__call__({**scope, "headers": headers}, receive, send)

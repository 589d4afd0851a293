"""A person who asks for an address that is not there gets a page, and a program its JSON."""

from contextlib import suppress
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from evenhand.errors import EvenhandError, NotFound
from evenhand_service.actions import sessions
from evenhand_service.console.access import COOKIE
from evenhand_service.console.pages import guard, page


def add_wrong_address_page(app: FastAPI) -> None:
    """A handler for a status goes before the API's, which is for the exception's class."""
    for status in (404, 405):
        app.add_exception_handler(status, _answer)


async def _answer(request: Request, error: Any) -> Any:
    if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/v1/"):
        return await run_in_threadpool(_page, request)
    return await request.app.exception_handlers[HTTPException](request, error)


def _page(request: Request) -> Response:
    with suppress(EvenhandError):
        cookie = request.cookies.get(COOKIE, "")
        request.state.caller = sessions.resume(request.app.state.service, cookie)
    error = NotFound(f"There is no page at {request.url.path[:120]!r}. Check the address.")
    return guard(page(request, "error.html", error=error))

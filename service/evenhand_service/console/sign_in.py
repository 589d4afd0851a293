"""Signing in with a key or with the link that `serve` prints, and signing out."""

import re

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from evenhand.errors import Unauthorized
from evenhand.store.keys import Caller
from evenhand.store.sessions import SESSION_SECONDS
from evenhand_service.actions import sessions
from evenhand_service.api.dependencies import TheService
from evenhand_service.console.access import COOKIE, Visitor
from evenhand_service.console.forms.entries import first, read_entries
from evenhand_service.console.pages import PageRoute, go_to, page
from evenhand_service.service import Service

router = APIRouter(route_class=PageRoute)

_OWN_PATH = re.compile(r"(/[\w.-]+)+(\?[\w.=&%+-]*)?", re.ASCII)


def sign_in_path(service: Service, key: str) -> str:
    """A path that signs the key's holder in once, or the plain form if the key is revoked."""
    try:
        caller = service.authenticate(key)
    except Unauthorized:
        return "/sign-in"
    return f"/sign-in/{sessions.make_link(service, caller)}"


@router.get("/sign-in")
def get_sign_in_page(request: Request, next: str = "/") -> Response:
    return page(request, "sign_in.html", next=next)


@router.post("/sign-in")
async def sign_in(request: Request, service: TheService) -> Response:
    entries = await read_entries(request)
    next = first(entries, "next")
    try:
        caller = await run_in_threadpool(service.authenticate, first(entries, "key").strip())
    except Unauthorized as error:
        return page(request, "sign_in.html", error=error, next=next)
    return await run_in_threadpool(_admit, request, service, caller, next)


@router.get("/sign-in/{token}")
def follow_sign_in_link(request: Request, service: TheService, token: str) -> Response:
    try:
        caller = sessions.redeem_link(service, token)
    except Unauthorized as error:
        if COOKIE in request.cookies:
            return go_to("/")
        return page(request, "sign_in.html", error=error, next="/")
    return _admit(request, service, caller, "/")


@router.get("/session", status_code=204)
def check_session(_: Visitor) -> None:
    """The script asks before it sends a form or saves a file."""


@router.post("/sign-out")
def sign_out(request: Request, service: TheService) -> Response:
    sessions.sign_out(service, request.cookies.get(COOKIE, ""))
    response = go_to("/sign-in")
    response.delete_cookie(COOKIE)
    return response


def _admit(request: Request, service: Service, caller: Caller, next: str) -> Response:
    token = sessions.sign_in(service, caller, earlier_cookie=request.cookies.get(COOKIE, ""))
    # Behind a proxy that ends TLS, only the browser's Origin tells the scheme.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response = go_to(next if _OWN_PATH.fullmatch(next) else "/")
    response.set_cookie(
        COOKIE, token, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax"
    )
    return response

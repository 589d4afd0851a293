"""What every page shares: its headers, its templates, and errors shown as pages."""

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode, urlsplit

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined

from evenhand.errors import EvenhandError, InvalidInput, Unauthorized, describe_faults
from evenhand.resources import ACTIVE
from evenhand.version import VERSION
from evenhand_service.console import wording
from evenhand_service.console.access import require_same_origin
from evenhand_service.console.failures import cause_of, may_retry, needs_change
from evenhand_service.console.forms.advice import advice

PAGE_SIZE = 50

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'self'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    # With `no-referrer`, browsers would blank the Origin of our own forms.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {
    "version": VERSION,
    "ACTIVE": ACTIVE,
    "MONITOR_STATUSES": wording.MONITOR_STATUSES,
}
_templates.filters |= wording.FILTERS | {"advice": advice, "cause": cause_of}
_templates.tests |= {"retriable": may_retry, "in_need_of_change": needs_change}


def page(
    request: Request, template: str, *, error: EvenhandError | None = None, **context: Any
) -> Response:
    """With an `error`, the page shows it and takes its status."""
    caller = getattr(request.state, "caller", None)
    html = _templates.get_template(template).render(
        context, error=error, visitor=caller, may_write=caller and not caller.read_only
    )
    return HTMLResponse(html, error.status if error else 200)


def go_to(path: str) -> Response:
    return RedirectResponse(path, 303)


def guard(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


class PageRoute(APIRoute):
    """Guards every form against other sites, and answers people where the API answers programs."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                if request.method != "GET":
                    require_same_origin(request)
                response = await handle(request)
            except Unauthorized:
                response = go_to(_way_in(request))
            except RequestValidationError as error:
                problem = InvalidInput(describe_faults(error.errors()))
                response = page(request, "error.html", error=problem)
            except EvenhandError as error:
                response = page(request, "error.html", error=error)
            return guard(response)

        return guarded


def _way_in(request: Request) -> str:
    """Sign-in leads back to the page that was asked for, or that a form was sent from."""
    url = urlsplit(
        str(request.url) if request.method == "GET" else request.headers.get("referer", "")
    )
    next = url.path.removesuffix("/form") + (f"?{url.query}" if url.query else "")
    return "/sign-in" if next in ("", "/") else "/sign-in?" + urlencode({"next": next})

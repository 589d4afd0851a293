"""What routes ask for: the service, the caller, and the parameters that several share."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar, cast

from fastapi import Depends, Query, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import Field

from evenhand.errors import InvalidInput, Unauthorized, listing
from evenhand.model import Model
from evenhand.store.keys import Caller
from evenhand_service.api.lookups import shared
from evenhand_service.service import Service

_bearer = HTTPBearer(auto_error=False, scheme_name="key", description="An API key.")


async def _service(request: Request) -> Service:
    return cast(Service, request.app.state.service)


TheService = Annotated[Service, Depends(_service)]


async def _secret(
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> str:
    if credentials is None:
        raise Unauthorized("The API key is missing. Send the header `Authorization: Bearer KEY`.")
    return credentials.credentials


Secret = Annotated[str, Depends(_secret)]
"""The key as it was sent, still unchecked."""


async def _caller(service: TheService, secret: Secret) -> Caller:
    return await shared(service.authenticate, secret)


Reader = Annotated[Caller, Depends(_caller)]


async def _writer(caller: Reader) -> Caller:
    caller.require_write()
    return caller


Writer = Annotated[Caller, Depends(_writer)]
"""Refuses a read-only key before any of the body is read."""


async def _refuse_query(request: Request, _: Reader) -> None:
    if request.query_params:
        names = listing(request.query_params, most=3)
        raise InvalidInput(f"This route takes no query parameters, so it has no {names}.")


NO_QUERY = [Depends(_refuse_query)]
"""FastAPI ignores stray parameters unless a query is declared, even `DELETE ...?dry_run=1`."""


class Paging(Model):
    cursor: str | None = None
    """The `next` of the page before."""
    limit: Annotated[int, Field(ge=1, le=1_000)] = 100


class Searching(Paging):
    q: Annotated[str, Field(max_length=500)] | None = None
    """Words that must all occur in an item's name, title or headline, in any letter case. Quotes
    keep a phrase together. A whole id finds its item."""


PagingQuery = Annotated[Paging, Query()]

Q = TypeVar("Q", bound=Model)


class DirectRoute(APIRoute):
    """For a hot route that takes only the request, a key and its path's parameters.

    FastAPI's injection would cost more than all the rest of such a request.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle(request: Request) -> Response:
            service, secret = await _service(request), await _secret(await _bearer(request))
            response: Response = await self.endpoint(
                request, service, secret, **request.path_params
            )
            return response

        return handle


def read_query(request: Request, model: type[Q]) -> Q:
    """For a hot route: FastAPI spends a millisecond on a query model with a dozen fields."""
    given = {name: request.query_params.getlist(name) for name in request.query_params}
    return model.from_input({name: v if len(v) > 1 else v[0] for name, v in given.items()})


def describe_query(model: type[Model]) -> dict[str, Any]:
    """The OpenAPI parameters of a query that `read_query` reads."""
    fields = model.model_json_schema()["properties"]
    parameters = [
        {"name": name, "in": "query", "description": field.get("description", ""), "schema": field}
        for name, field in fields.items()
    ]
    return {"parameters": parameters}

"""Every error leaves as one kind of document."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from evenhand.errors import EvenhandError, InvalidInput, describe_faults

MEDIA_TYPE = "application/problem+json"

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}


def problem_response(error: EvenhandError) -> JSONResponse:
    return JSONResponse(error.problem(), error.status, _HEADERS.get(error.status), MEDIA_TYPE)


def add_problem_handlers(app: FastAPI) -> None:
    @app.exception_handler(EvenhandError)
    async def known(request: Request, error: EvenhandError) -> JSONResponse:
        return problem_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return problem_response(InvalidInput(describe_faults(error.errors())))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> JSONResponse:
        title = HTTPStatus(error.status_code).phrase
        problem = {
            "type": "about:blank",
            "title": title,
            "status": error.status_code,
            "detail": f"{request.method} {request.url.path}: {error.detail}. See /docs.",
        }
        return JSONResponse(problem, error.status_code, error.headers, MEDIA_TYPE)

"""Around every request: safe headers, metrics, one log line, and the last word on faults."""

import time

from polars.exceptions import PanicException
from prometheus_client import Counter, Histogram
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evenhand.errors import EvenhandError
from evenhand.logs import log, log_fault
from evenhand.store.database import explain
from evenhand_service.api.problems import problem_response

REQUESTS = Counter("evenhand_requests", "Requests answered.", ["operation", "status"])
SECONDS = Histogram("evenhand_request_seconds", "Time taken to answer.", ["operation"])

_SAFE_HEADERS = [(b"x-content-type-options", b"nosniff")]


class Observed:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 0

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_SAFE_HEADERS]
            await send(message)

        try:
            await self.app(scope, receive, noting)
        except ClientDisconnect:
            pass
        except (Exception, PanicException) as error:
            problem = explain(error)
            if problem is None:
                log_fault("request failed", error)
                problem = EvenhandError("Evenhand met a fault. Its log shows where.")
            if not status:
                await problem_response(problem)(scope, receive, noting)
        # The operation's name, since a path or query can hold a user's text.
        operation = getattr(scope.get("route"), "name", None) or "unrouted"
        seconds = time.perf_counter() - started
        REQUESTS.labels(operation, status).inc()
        SECONDS.labels(operation).observe(seconds)
        if status >= 400 or not operation.startswith(("get_", "list_", "check_")):
            log.info("request", operation=operation, status=status, ms=round(seconds * 1e3, 1))
        return None

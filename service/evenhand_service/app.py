"""The web application: the API and the console on one port."""

import json
from functools import cache, partial

from fastapi import FastAPI

from evenhand.version import VERSION
from evenhand_service.api import datasets, health, jobs, monitor_reports, monitors, plans, webhooks
from evenhand_service.api.middleware import Observed
from evenhand_service.api.problems import add_problem_handlers
from evenhand_service.api.reference import add_reference
from evenhand_service.api.schema import openapi_document
from evenhand_service.console import add_console

DESCRIPTION = """\
Upload a dataset, submit a job on it, and read the result or its report.
Some jobs learn a plan, which you can then apply to any later batch.

Press **Authorize** and give your API key to try the routes here.
"""


def create_app() -> FastAPI:
    """Its routes need `app.state.service`, which `serve` sets."""
    app = FastAPI(
        title="Evenhand",
        version=VERSION,
        description=DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    for routes in (plans, monitors, jobs, datasets, monitor_reports, webhooks, health):
        app.include_router(routes.router)
    add_reference(app)
    add_console(app)
    add_problem_handlers(app)
    app.add_middleware(Observed)
    app.openapi = cache(partial(openapi_document, app))  # type: ignore[method-assign]
    return app


if __name__ == "__main__":
    print(json.dumps(create_app().openapi(), indent=1))

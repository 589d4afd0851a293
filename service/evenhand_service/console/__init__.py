"""The web console: pages rendered on the server, over the same actions as the API."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from evenhand_service.console import datasets, jobs, monitors, new_job, plans, sign_in, webhooks
from evenhand_service.console.sign_in import sign_in_path
from evenhand_service.console.tasks import routes as tasks
from evenhand_service.console.wrong_address import add_wrong_address_page

__all__ = ["add_console", "sign_in_path"]


def add_console(app: FastAPI) -> None:
    for routes in (sign_in, datasets, new_job, tasks, jobs, plans, monitors, webhooks):
        app.include_router(routes.router, include_in_schema=False)
    add_wrong_address_page(app)
    app.mount("/static", StaticFiles(packages=[(__name__, "static")]), name="get_static")

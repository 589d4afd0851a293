"""A list's search box and menus, which ask what the API's route for that list takes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from fastapi import Request

from evenhand.store.keys import Caller
from evenhand.store.tables import DatasetRow, PlanRow
from evenhand_service.actions.datasets import list_datasets
from evenhand_service.actions.jobs import surviving
from evenhand_service.api.dependencies import Searching
from evenhand_service.console.pages import PAGE_SIZE
from evenhand_service.console.wording import heading
from evenhand_service.service import Service

DATASETS_OFFERED = 100

Menu = dict[str, str]
"""Each value's label."""


@dataclass(frozen=True)
class Search:
    path: str
    given: dict[str, str]
    menus: dict[str, Menu]
    query: dict[str, Any]
    """For the list's action."""


def read_search(
    request: Request, service: Service, caller: Caller, model: type[Searching], **menus: Menu
) -> Search:
    """A filter that only a link sets gets a menu too, so that it shows and can be undone."""
    known = model.model_fields.keys() - {"limit"}
    given = {k: v.strip() for k, v in request.query_params.items() if k in known and v.strip()}
    query = dict(model.from_input(given | {"limit": PAGE_SIZE}))
    given.pop("cursor", None)
    for name, value in given.items():
        if name != "q" and value not in menus.setdefault(name, {}):
            menus[name] = {value: _label(service, caller, value)} | menus[name]
    return Search(request.url.path, given, menus, query)


def menu_of(values: Iterable[str]) -> Menu:
    return {value: heading(value) for value in values}


def dataset_menu(service: Service, caller: Caller) -> Menu:
    """The newest. Files often share a name, so those are told apart by when they came."""
    datasets = list_datasets(service, caller, limit=DATASETS_OFFERED).items
    names = [dataset.name or dataset.id for dataset in datasets]
    return {
        each.id: f"{name} ({each.created_at:%Y-%m-%d %H:%M} UTC)" if names.count(name) > 1 else name
        for each, name in zip(datasets, names, strict=True)
    }


def _label(service: Service, caller: Caller, value: str) -> str:
    for dataset in surviving(service, caller, DatasetRow, [value]).values():
        return dataset.name or value
    for plan in surviving(service, caller, PlanRow, [value]).values():
        return f"{plan.name}@{plan.version}"
    return value

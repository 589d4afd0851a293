"""Routes for webhooks."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool

from evenhand.resources import Page
from evenhand.webhooks import Delivery, DeliveryStatus, NewWebhook, Webhook
from evenhand_service.actions import webhooks as actions
from evenhand_service.api import schema
from evenhand_service.api.bodies import read_json
from evenhand_service.api.dependencies import (
    NO_QUERY,
    Paging,
    PagingQuery,
    Reader,
    TheService,
    Writer,
)

router = APIRouter(prefix="/v1/webhooks", tags=["webhooks"])


class DeliveriesQuery(Paging):
    status: DeliveryStatus | None = None


@router.post(
    "", status_code=201, openapi_extra=schema.json_body("WebhookSpec"), dependencies=NO_QUERY
)
async def create_webhook(request: Request, service: TheService, caller: Writer) -> NewWebhook:
    """Have events posted to an address. Only this answer shows the `secret`."""
    return await run_in_threadpool(
        actions.create_webhook, service, caller, await read_json(request)
    )


@router.get("")
def list_webhooks(service: TheService, caller: Reader, query: PagingQuery) -> Page[Webhook]:
    """A read-only key sees only the host of each address."""
    return actions.list_webhooks(service, caller, **dict(query))


@router.get("/{id}", dependencies=NO_QUERY)
def get_webhook(service: TheService, caller: Reader, id: str) -> Webhook:
    """With its counts of pending and failed deliveries."""
    return actions.get_webhook(service, caller, id)


@router.delete("/{id}", status_code=204, dependencies=NO_QUERY)
def delete_webhook(service: TheService, caller: Writer, id: str) -> None:
    """Its record goes with it, and what was pending is not sent."""
    actions.delete_webhook(service, caller, id)


@router.post("/{id}/test", status_code=202, dependencies=NO_QUERY)
def send_test_event(service: TheService, caller: Writer, id: str) -> Delivery:
    """Queue a `webhook.test` event for this webhook alone."""
    return actions.send_test_event(service, caller, id)


@router.get("/{id}/deliveries")
def list_deliveries(
    service: TheService, caller: Reader, id: str, query: Annotated[DeliveriesQuery, Query()]
) -> Page[Delivery]:
    """All that are pending, and the latest 1,000 each that arrived and that failed."""
    return actions.list_deliveries(service, caller, id, **dict(query))


@router.post("/{id}/deliveries/{delivery}/retry", status_code=202, dependencies=NO_QUERY)
def retry_delivery(service: TheService, caller: Writer, id: str, delivery: str) -> Delivery:
    """Try a pending or failed delivery now."""
    return actions.retry_delivery(service, caller, id, delivery)

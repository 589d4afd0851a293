"""Add, try and delete webhooks, and read the record of their deliveries."""

from typing import Any
from urllib.parse import urlsplit

from evenhand.resources import Page
from evenhand.store import webhooks
from evenhand.store.keys import Caller
from evenhand.webhooks import Delivery, DeliveryStatus, NewWebhook, Webhook, WebhookSpec
from evenhand_service.sender import allowed_url
from evenhand_service.service import Service, record


def create_webhook(service: Service, caller: Caller, fields: Any) -> NewWebhook:
    caller.require_write()
    spec = WebhookSpec.from_input(fields)
    spec.url = str(allowed_url(spec.url, service.settings))
    with service.database.write() as session:
        webhook = webhooks.add_webhook(session, caller.workspace, spec)
    record(caller, "webhook created", webhook=webhook.id)
    return webhook


def get_webhook(service: Service, caller: Caller, webhook_id: str) -> Webhook:
    with service.database.read() as session:
        return _as_seen_by(caller, webhooks.get_webhook(session, caller.workspace, webhook_id))


def list_webhooks(
    service: Service, caller: Caller, *, cursor: str | None, limit: int
) -> Page[Webhook]:
    with service.database.read() as session:
        page = webhooks.list_webhooks(session, caller.workspace, cursor=cursor, limit=limit)
    return Page(items=[_as_seen_by(caller, webhook) for webhook in page.items], next=page.next)


def delete_webhook(service: Service, caller: Caller, webhook_id: str) -> None:
    caller.require_write()
    with service.database.write() as session:
        webhooks.delete_webhook(session, caller.workspace, webhook_id)
    record(caller, "webhook deleted", webhook=webhook_id)
    service.database.empty_log()


def send_test_event(service: Service, caller: Caller, webhook_id: str) -> Delivery:
    caller.require_write()
    with service.database.write() as session:
        return webhooks.add_test_event(session, caller.workspace, webhook_id)


def list_deliveries(
    service: Service,
    caller: Caller,
    webhook_id: str,
    *,
    status: DeliveryStatus | None = None,
    cursor: str | None,
    limit: int,
) -> Page[Delivery]:
    with service.database.read() as session:
        return webhooks.list_deliveries(
            session, caller.workspace, webhook_id, status=status, cursor=cursor, limit=limit
        )


def retry_delivery(service: Service, caller: Caller, webhook_id: str, delivery_id: str) -> Delivery:
    caller.require_write()
    with service.database.write() as session:
        return webhooks.retry_delivery(session, caller.workspace, webhook_id, delivery_id)


def _as_seen_by(caller: Caller, webhook: Webhook) -> Webhook:
    if not caller.read_only:
        return webhook
    url = urlsplit(webhook.url)
    return webhook.model_copy(update={"url": f"{url.scheme}://{url.netloc}/…"})

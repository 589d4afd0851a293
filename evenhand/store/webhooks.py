"""Webhooks, and the record of their deliveries."""

import base64
import json
import secrets
import time
from functools import partial

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from evenhand.errors import Conflict, NotFound
from evenhand.ids import new_id
from evenhand.limits import enforce
from evenhand.resources import Page
from evenhand.store.database import Now
from evenhand.store.lookup import find, page
from evenhand.store.outbox import enqueue
from evenhand.store.tables import DeliveryRow, WebhookRow
from evenhand.webhooks import Delivery, DeliveryStatus, NewWebhook, Payload, Webhook, WebhookSpec


def add_webhook(session: Session, workspace: str, spec: WebhookSpec) -> NewWebhook:
    others = session.scalars(select(func.count()).where(WebhookRow.visible_in(workspace))).one()
    enforce("max_webhooks", others + 1, what="Webhooks in this workspace", advice="Delete one.")
    row = WebhookRow(
        id=new_id("hook"),
        workspace=workspace,
        url=spec.url,
        events=json.dumps(list(dict.fromkeys(spec.events))),
        secret="whsec_" + base64.b64encode(secrets.token_bytes(33)).decode(),
    )
    session.add(row)
    session.flush()
    return NewWebhook(**dict(_show(session, row)), secret=row.secret)


def get_webhook(session: Session, workspace: str, webhook_id: str) -> Webhook:
    return _show(session, find(session, WebhookRow, workspace, webhook_id))


def list_webhooks(
    session: Session, workspace: str, *, cursor: str | None, limit: int
) -> Page[Webhook]:
    ours = WebhookRow.visible_in(workspace)
    return page(session, WebhookRow, partial(_show, session), ours, cursor=cursor, limit=limit)


def delete_webhook(session: Session, workspace: str, webhook_id: str) -> None:
    session.execute(
        delete(WebhookRow).filter_by(id=find(session, WebhookRow, workspace, webhook_id).id)
    )


def list_deliveries(
    session: Session,
    workspace: str,
    webhook_id: str,
    *,
    status: DeliveryStatus | None,
    cursor: str | None,
    limit: int,
) -> Page[Delivery]:
    conditions = [DeliveryRow.webhook_id == find(session, WebhookRow, workspace, webhook_id).id]
    conditions += [DeliveryRow.status == status] if status else []
    return page(session, DeliveryRow, _show_delivery, *conditions, cursor=cursor, limit=limit)


def add_test_event(session: Session, workspace: str, webhook_id: str) -> Delivery:
    webhook = find(session, WebhookRow, workspace, webhook_id, lock="share")
    text = "This is a test of a webhook of Evenhand. Nothing has happened."
    payload = Payload(type="webhook.test", timestamp=time.time(), text=text, data={})
    row = enqueue(session, workspace, webhook.id, payload)
    session.flush()
    return _show_delivery(row)


def retry_delivery(session: Session, workspace: str, webhook_id: str, delivery_id: str) -> Delivery:
    row = find(session, DeliveryRow, workspace, delivery_id, lock="update")
    if row.webhook_id != webhook_id:
        raise NotFound(f"Delivery {row.id} is of the webhook {row.webhook_id}.")
    if row.status == "delivered":
        raise Conflict(f"Delivery {row.id} has already arrived.")
    row.status, row.due_at = "pending", session.scalar(select(Now()))
    return _show_delivery(row)


def _show(session: Session, row: WebhookRow) -> Webhook:
    by_status = select(DeliveryRow.status, func.count()).group_by(DeliveryRow.status)
    counts = dict(session.execute(by_status.filter_by(webhook_id=row.id)).all())
    return Webhook(
        id=row.id,
        url=row.url,
        events=json.loads(row.events),
        pending=counts.get("pending", 0),
        failed=counts.get("failed", 0),
        created_at=row.created_at,
    )


def _show_delivery(row: DeliveryRow) -> Delivery:
    payload = Payload.model_validate_json(row.body)
    return Delivery(
        id=row.id,
        webhook=row.webhook_id,
        event=payload.type,
        status=row.status,
        attempts=row.attempts,
        response_status=row.response_status,
        error=row.error,
        payload=payload,
        created_at=row.created_at,
        attempted_at=row.attempted_at,
        next_attempt_at=row.due_at,
    )

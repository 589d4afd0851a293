"""Webhooks and their deliveries as the API shows them."""

from datetime import datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from evenhand.model import Model

Event = Literal["job.ended", "alert.opened", "alert.resolved"]
EVENTS: tuple[Event, ...] = get_args(Event)
DeliveryStatus = Literal["pending", "delivered", "failed"]


class WebhookSpec(Model):
    url: Annotated[str, Field(max_length=2_000)]
    """Where to post. Its host must be one of EVENHAND_WEBHOOK_HOSTS."""
    events: Annotated[list[Event], Field(min_length=1)] = list(EVENTS)  # noqa: RUF012


class Payload(Model):
    """The body that a receiver gets. It holds no value of any cell."""

    type: Event | Literal["webhook.test"]
    timestamp: datetime
    """When it happened, which a retry does not change."""
    text: str
    """A sentence for a chat channel."""
    data: dict[str, Any]


class Delivery(Model):
    id: str
    """The header `webhook-id`, which is the same in every attempt."""
    webhook: str
    event: str
    status: DeliveryStatus
    attempts: int
    response_status: int | None
    """The receiver's answer to the latest attempt that has ended."""
    error: str | None
    payload: Payload
    created_at: datetime
    attempted_at: datetime | None
    next_attempt_at: datetime | None


class Webhook(Model):
    id: str
    url: str
    """A chat channel's address is as good as a password, so a read-only key sees no path."""
    events: list[Event]
    pending: int
    """Events that have not arrived yet."""
    failed: int
    """Events on record that were given up."""
    created_at: datetime


class NewWebhook(Webhook):
    secret: str
    """Verifies the signatures. It is never shown again."""

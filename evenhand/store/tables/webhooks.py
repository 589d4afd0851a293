"""Webhooks, and the outbox of what is to be sent to them."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from evenhand.store.tables.base import Owned
from evenhand.webhooks import DeliveryStatus


class WebhookRow(Owned):
    __tablename__ = "webhooks"
    __table_args__ = (Index(None, "workspace", "created_at"),)
    noun = "webhook"

    url: Mapped[str]
    events: Mapped[str]
    # Kept as it is, since signing needs more than a hash.
    secret: Mapped[str]


class DeliveryRow(Owned):
    """One event for one webhook: first its place in the outbox, then the record of it."""

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "webhook_id", "created_at"),)
    noun = "delivery"

    webhook_id: Mapped[str] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"))
    body: Mapped[str]
    status: Mapped[DeliveryStatus] = mapped_column(default="pending")
    attempts: Mapped[int] = mapped_column(default=0)
    # While pending: when to try next, or when the attempt under way counts as lost.
    due_at: Mapped[float | None] = mapped_column(index=True)
    attempted_at: Mapped[float | None]
    response_status: Mapped[int | None]
    error: Mapped[str | None]

"""The client's methods for webhooks."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from evenhand.client.calls import Calls, Reference, id_of, read
from evenhand.client.connection import JSON, route

if TYPE_CHECKING:
    from evenhand.webhooks import Delivery, DeliveryStatus, NewWebhook, Webhook


class WebhookCalls(Calls):
    def create_webhook(self, url: str, *, events: Sequence[str] | None = None) -> NewWebhook:
        """By default for all events. Only this answer has the `secret`."""
        from evenhand.webhooks import NewWebhook

        spec = json.dumps({"url": url} | ({} if events is None else {"events": events}))
        response = self.connection.send("POST", "/v1/webhooks", body=spec.encode, headers=JSON)
        return read(NewWebhook, response.json())

    def webhooks(self) -> Iterator[Webhook]:
        """Newest first, each with its counts of pending and failed deliveries."""
        from evenhand.webhooks import Webhook

        return self._list("webhooks", Webhook)

    def deliveries(
        self, webhook: Reference, *, status: DeliveryStatus | None = None
    ) -> Iterator[Delivery]:
        """What was sent and what became of it, newest first."""
        from evenhand.webhooks import Delivery

        path = route("webhooks", id_of(webhook), "deliveries")
        return self._list(path.removeprefix("/v1/"), Delivery, status=status)

    def test_webhook(self, webhook: Reference, *, timeout: float = 30) -> Delivery:
        """Send a test event, and wait for its first attempt to end."""
        sent = self.connection.send("POST", route("webhooks", id_of(webhook), "test")).json()["id"]
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            time.sleep(0.2)
            delivery = next((each for each in self.deliveries(webhook) if each.id == sent), None)
            if delivery and (delivery.error or delivery.status != "pending"):
                return delivery
        raise TimeoutError(f"Delivery {sent} is still waiting behind the webhook's other events.")

    def retry_delivery(self, webhook: Reference, delivery: Reference) -> None:
        """Try a pending or failed delivery now."""
        part = route("deliveries", id_of(delivery), "retry").removeprefix("/v1/")
        self.connection.send("POST", route("webhooks", id_of(webhook), part))

    def delete_webhook(self, webhook: Reference) -> None:
        """What is pending is not sent."""
        self.connection.send("DELETE", route("webhooks", id_of(webhook)))

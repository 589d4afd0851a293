"""Events are written in the transaction that causes them, so none is lost and none is made up."""

import json
import time
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from evenhand.ids import new_id
from evenhand.store.database import Now
from evenhand.store.tables import DeliveryRow, JobRow, WebhookRow
from evenhand.webhooks import Event, Payload

# Even within a code span, some chat programs read these as mentions, links and entities.
_LOOKALIKES = str.maketrans("`<>@&", "'\u2039\u203a\uff20\uff06")


def literal(name: str) -> str:
    """A user's words for an event's `text`: one line that mentions nobody and links to nothing."""
    line = "".join(c if c.isprintable() else " " for c in name[:200]).translate(_LOOKALIKES)
    return "`" + line.replace("://", ":\u200b//") + "`"


def emit(session: Session, workspace: str, event: Event, data: dict[str, Any], text: str) -> None:
    """Queue an event for each of the workspace's webhooks that asks for it.

    Neither `data` nor `text` may hold a cell's value, such as a group's name or an error's detail.
    """
    # The lock keeps a webhook that is deleted meanwhile from failing the caller's transaction.
    webhooks = (
        select(WebhookRow.id, WebhookRow.events)
        .filter_by(workspace=workspace)
        .with_for_update(read=True, key_share=True)
    )
    payload = Payload(type=event, timestamp=time.time(), text=text, data=data)
    for webhook_id, events in session.execute(webhooks).all():
        if event in json.loads(events):
            enqueue(session, workspace, webhook_id, payload)


def enqueue(session: Session, workspace: str, webhook_id: str, payload: Payload) -> DeliveryRow:
    row = DeliveryRow(
        id=new_id("msg"),
        workspace=workspace,
        webhook_id=webhook_id,
        body=payload.model_dump_json(),
        due_at=Now(),
    )
    session.add(row)
    return row


def emit_job_ended(session: Session, job: JobRow) -> None:
    """Call it once the job has its status, and its result or error."""
    # An error's detail and a result's headline quote cells, so the receiver must ask for those.
    error = json.loads(job.error)["title"] if job.error else None
    data = {
        "id": job.id,
        "kind": job.kind,
        "status": job.status,
        "dataset": job.dataset_id,
        "error": error,
    }
    # "Succeeded" in a chat would read as if an audit had been passed.
    ending = {
        "succeeded": "has finished. Its report says what it found",
        "failed": f"failed: {str(error).lower()}",
        "cancelled": "was cancelled",
    }[job.status]
    text = f"The {literal(job.kind)} job {literal(job.id)} {ending}."
    emit(session, job.workspace, "job.ended", data, text)

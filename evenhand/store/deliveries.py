"""Take events from the outbox, and record what became of them. Any number of processes may."""

from collections import Counter
from dataclasses import dataclass, field

from sqlalchemy import delete, select, update

from evenhand.store.database import Database, Now
from evenhand.store.tables import DeliveryRow, WebhookRow
from evenhand.webhooks import DeliveryStatus

TIMEOUT_SECONDS = 10
# An attempt that has left no record by then has lost its process.
LEASE_SECONDS = TIMEOUT_SECONDS + 3
# The pauses double up to the longest, so these attempts span three days.
LONGEST_PAUSE_SECONDS, ATTEMPTS = 15 * 60, 300
KEPT = 1_000
"""Of a webhook's deliveries, so many that arrived and so many that failed stay on record."""

_IS_DUE = DeliveryRow.due_at <= Now()
_DUE = (
    select(DeliveryRow.id, DeliveryRow.webhook_id, WebhookRow.url, WebhookRow.secret)
    .join(WebhookRow)
    # As a subquery the clock is read once, which lets Postgres use the index.
    .where(DeliveryRow.due_at <= select(Now()).scalar_subquery())
    .order_by(DeliveryRow.due_at)
    .limit(64)
)


@dataclass(frozen=True)
class Attempt:
    id: str
    number: int
    webhook_id: str
    body: str
    url: str = field(repr=False)
    secret: str = field(repr=False)


def claim_due(database: Database, busy: Counter[str], *, most: int) -> list[Attempt]:
    """Oldest first, until a webhook has `most` under way. With nothing due it only reads."""
    full = [webhook for webhook, count in busy.items() if count >= most]
    with database.read() as session:
        query = _DUE.where(DeliveryRow.webhook_id.not_in(full)) if full else _DUE
        due = session.connection().execute(query).all()
    taken, chosen = busy.copy(), {}
    for row in due:
        if taken[row.webhook_id] < most:
            taken[row.webhook_id] += 1
            chosen[row.id] = row
    if not chosen:
        return []
    free = select(DeliveryRow.id).where(DeliveryRow.id.in_(chosen), _IS_DUE)
    claim = (
        update(DeliveryRow)
        .where(DeliveryRow.id.in_(free.with_for_update(skip_locked=True)))
        .values(attempts=DeliveryRow.attempts + 1, attempted_at=Now(), due_at=Now() + LEASE_SECONDS)
        .returning(DeliveryRow.id, DeliveryRow.attempts, DeliveryRow.body)
    )
    with database.write() as session:
        claimed = {id: (number, body) for id, number, body in session.connection().execute(claim)}
    return [
        Attempt(id, claimed[id][0], row.webhook_id, claimed[id][1], row.url, row.secret)
        for id, row in chosen.items()
        if id in claimed
    ]


def record(
    database: Database, attempt: Attempt, response_status: int | None, error: str | None
) -> None:
    status: DeliveryStatus = "delivered"
    which = DeliveryRow.id == attempt.id
    if error:
        status = "pending" if attempt.number < ATTEMPTS else "failed"
        # A late failure must not undo what another attempt has done since.
        which &= (DeliveryRow.attempts == attempt.number) & (DeliveryRow.status == "pending")
    pause = min(2 ** (attempt.number - 1), LONGEST_PAUSE_SECONDS)
    due_at = Now() + pause if status == "pending" else None
    outcome = {"status": status, "response_status": response_status, "error": error}
    alike = select(DeliveryRow.id).filter_by(webhook_id=attempt.webhook_id, status=status)
    old = alike.order_by(DeliveryRow.created_at.desc()).offset(KEPT)
    with database.write() as session:
        # This lock orders the writers of one webhook's deliveries, and its deletion, while
        # `emit` goes on.
        webhook = select(WebhookRow.id).filter_by(id=attempt.webhook_id)
        session.execute(webhook.with_for_update(key_share=True))
        connection = session.connection()
        connection.execute(update(DeliveryRow).where(which).values(due_at=due_at, **outcome))
        if status != "pending":
            connection.execute(delete(DeliveryRow).where(DeliveryRow.id.in_(old)))

"""The outbox and its sender, in this process."""

from collections import Counter
from contextlib import suppress

import pytest
from sqlalchemy import update

from evenhand.errors import InvalidInput
from evenhand.settings import Settings
from evenhand.store import deliveries, webhooks
from evenhand.store.database import Database
from evenhand.store.migrate import prepare
from evenhand.store.outbox import emit, literal
from evenhand.store.tables import DeliveryRow
from evenhand.webhooks import WebhookSpec
from evenhand_service import sender
from evenhand_service.sender import allowed_url, sending_webhooks
from tests.support.servers import wait_until


@pytest.fixture
def database(tmp_path):
    database = Database(Settings(data_dir=tmp_path))
    prepare(database)
    yield database
    database.close()


@pytest.fixture
def webhook(database, receiver):
    with database.write() as session:
        return webhooks.add_webhook(session, "w", WebhookSpec(url=receiver.url))


def emitted(database, count=1):
    with database.write() as session:
        for number in range(count):
            emit(session, "w", "alert.opened", {"number": number}, "Text.")


def on_record(database, webhook):
    with database.read() as session:
        query = {"status": None, "cursor": None, "limit": 100}
        return webhooks.list_deliveries(session, "w", webhook.id, **query).items


def claimed(database):
    with database.write() as session:
        session.execute(update(DeliveryRow).filter_by(status="pending").values(due_at=0))
    return deliveries.claim_due(database, Counter(), most=50)


def test_what_is_rolled_back_makes_no_event(database, webhook):
    with suppress(ZeroDivisionError), database.write() as session:
        emit(session, "w", "alert.opened", {}, "Text.")
        session.flush()
        raise ZeroDivisionError
    assert on_record(database, webhook) == []


def test_the_record_keeps_the_newest_and_all_that_are_pending(database, webhook, monkeypatch):
    monkeypatch.setattr(deliveries, "KEPT", 3)
    emitted(database, 10)
    for attempt in claimed(database):
        waits = '"number":0' in attempt.body
        deliveries.record(database, attempt, *((500, "No.") if waits else (200, None)))
    kept = {d.payload.data["number"]: d.status for d in on_record(database, webhook)}
    assert kept == {0: "pending", 7: "delivered", 8: "delivered", 9: "delivered"}


def test_pauses_double_and_what_was_given_up_can_be_sent_again(database, webhook, monkeypatch):
    monkeypatch.setattr(deliveries, "ATTEMPTS", 4)
    emitted(database)
    for pause in (1, 2, 4, None):
        deliveries.record(database, *claimed(database), 503, "No.")
        (delivery,) = on_record(database, webhook)
        if pause:
            assert (delivery.next_attempt_at - delivery.attempted_at).total_seconds() >= pause
    assert (delivery.status, delivery.next_attempt_at, claimed(database)) == ("failed", None, [])
    with database.write() as session:
        assert webhooks.get_webhook(session, "w", webhook.id).failed == 1
        webhooks.retry_delivery(session, "w", webhook.id, delivery.id)
    (attempt,) = deliveries.claim_due(database, Counter(), most=1)
    assert (attempt.id, attempt.number) == (delivery.id, 5)


def test_a_late_failure_does_not_undo_a_delivery(database, webhook):
    emitted(database)
    (stalled,), (second,) = claimed(database), claimed(database)
    deliveries.record(database, second, 200, None)
    deliveries.record(database, stalled, None, "No answer.")
    assert [(d.status, d.error) for d in on_record(database, webhook)] == [("delivered", None)]


def test_the_hosts_are_checked_again_when_sending(database, webhook, receiver, other_receiver):
    emitted(database)
    with sending_webhooks(Settings(webhook_hosts=f"127.0.0.1:{other_receiver.port}"), database):
        error = wait_until(lambda: on_record(database, webhook)[0].error)
    assert "EVENHAND_WEBHOOK_HOSTS" in error and receiver.received == []
    with sending_webhooks(Settings(webhook_hosts=f"127.0.0.1:{receiver.port}"), database):
        receiver.wait_for(1)


def test_a_silent_receiver_is_given_up_on(database, webhook, receiver, monkeypatch):
    monkeypatch.setattr(sender, "TIMEOUT_SECONDS", 0.2)
    receiver.answering.clear()
    emitted(database)
    with sending_webhooks(Settings(webhook_hosts="127.0.0.1"), database):
        assert "no answer" in wait_until(lambda: on_record(database, webhook)[0].error)


def test_only_a_listed_host_or_port_is_allowed(receiver, other_receiver):
    settings = Settings(webhook_hosts=f" LocalHost, 127.0.0.1:{receiver.port},")
    assert allowed_url(receiver.url, settings)
    assert allowed_url(f"http://localhost:{other_receiver.port}", settings)
    for unlisted in (settings, Settings()):
        with pytest.raises(InvalidInput, match="EVENHAND_WEBHOOK_HOSTS"):
            allowed_url(other_receiver.url, unlisted)


@pytest.mark.parametrize("hosts", ["*", "http://127.0.0.1", "127.0.0.1/hook"])
def test_a_list_that_could_match_nothing_is_refused(hosts):
    with pytest.raises(ValueError, match="EVENHAND_WEBHOOK_HOSTS"):
        Settings(webhook_hosts=hosts)


def test_a_users_words_stay_text_in_a_chat():
    text = literal("a` <!channel> @here\n[b](http://c) &lt;\u202e")
    assert text[0] == text[-1] == "`" and "channel" in text
    assert not set(text[1:-1]) & set("`<>@&\n\u202e") and "://" not in text

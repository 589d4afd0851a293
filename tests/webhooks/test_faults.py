"""No event is lost, whatever is killed, and several servers send none twice."""

import signal
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from evenhand.samples import hiring
from evenhand.store.deliveries import LEASE_SECONDS
from tests.support import specs
from tests.support.deployment import KEY, MODES, Api, Server, deploy
from tests.support.servers import wait_until
from tests.webhooks.receiver import Receiver, deliveries, newest, ping, subscribe

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=MODES)
def own(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("webhooks")
    with deploy(request.param, folder, webhook_hosts="127.0.0.1", lease_seconds=2) as deployment:
        yield deployment


def test_an_event_outlives_its_receiver_its_worker_and_its_server(own):
    api = own.api
    with Receiver() as gone:
        webhook = subscribe(api, gone, "job.ended")
        gone.statuses = [503] * 50
        job = api.run(specs.example("audit", api.upload(hiring(300))))
        for worker in own.workers:
            worker.stop(signal.SIGKILL)
        gone.wait_for(1)
    wait_until(lambda: "not be reached" in (deliveries(api, webhook)[0]["error"] or ""))

    with Receiver(gone.port) as receiver:
        receiver.answering.clear()
        receiver.wait_for(1)
        [lost] = deliveries(api, webhook)
        own.server.stop(signal.SIGKILL)
        receiver.answering.set()
        own.server.start()
        # It falls due by itself, but the test need not wait for that.
        began, due = (
            datetime.fromisoformat(lost[at]) for at in ("attempted_at", "next_attempt_at")
        )
        assert (due - began).total_seconds() == pytest.approx(LEASE_SECONDS, abs=1)
        if len(receiver.received) == 1 and datetime.now(UTC) < due - timedelta(seconds=2):
            api.post(f"/v1/webhooks/{webhook['id']}/deliveries/{lost['id']}/retry")
        delivery = newest(api, webhook, status="delivered")
    assert len(receiver.received) == 2 and len(deliveries(api, webhook)) == 1
    assert {request.id for request in gone.received + receiver.received} == {delivery["id"]}
    assert delivery["payload"]["data"]["id"] == job["id"]
    api.delete(f"/v1/webhooks/{webhook['id']}")


def test_two_servers_send_each_event_once(cluster, receiver, tmp_path):
    webhook = subscribe(cluster.api, receiver)
    with Server(tmp_path, cluster.settings) as second, closing(Api(second.url, KEY)) as api:
        sent = [ping(each, webhook)["id"] for _ in range(60) for each in (api, cluster.api)]
        wait_until(lambda: not deliveries(api, webhook, status="pending"))
    assert sorted(request.id for request in receiver.received) == sorted(sent)

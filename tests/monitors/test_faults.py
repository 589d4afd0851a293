"""Killing a server or a worker loses no accepted row and no alert, and opens no alert twice."""

import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle

import httpx
import psutil
import pytest

from tests.monitors.watching import SPEC, decisions
from tests.support.deployment import KEY, MODES, Api, Server, deploy, expect
from tests.support.servers import wait_until
from tests.webhooks.receiver import Receiver, subscribe

pytestmark = pytest.mark.slow

PATH = "/v1/monitors/screening"


def kill(process):
    children = process.descendants()
    process.stop(signal.SIGKILL)
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    process.start()


@pytest.mark.parametrize("mode", MODES)
def test_rows_and_alerts_survive_kills(mode, tmp_path):
    rows = decisions([1] * 20 + [0.3] * 20, per_day=500)
    decided, outcomes = rows.drop("hired").iter_slices(500), rows.select("id", "hired")
    batches = [each.write_csv() for each in (*decided, *outcomes.iter_slices(500))]
    with ExitStack() as stack:
        receiver = stack.enter_context(Receiver())
        settings = {"lease_seconds": 2, "webhook_hosts": "127.0.0.1"}
        running = stack.enter_context(deploy(mode, tmp_path, **settings))
        api, apis, accepted = running.api, [running.api], []
        if mode == "cluster":
            (tmp_path / "second").mkdir()
            second = stack.enter_context(Server(tmp_path / "second", running.settings))
            apis.append(stack.enter_context(Api(second.url, KEY)))
        subscribe(api, receiver, "alert.opened")
        expect(api.post("/v1/monitors", json=SPEC), 201)

        def send():
            """Only a batch that got no answer is sent again."""
            for server, batch in zip(cycle(apis), batches):

                def is_accepted(to=server, batch=batch):
                    with suppress(httpx.TransportError):
                        return expect(to.post(f"{PATH}/rows", content=batch), 202)

                accepted.append(wait_until(is_accepted))

        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(send)
            victims = [*(running.workers or [running.server]), running.server]
            # Just as the rows that open the alert are stored, and amid the late outcomes.
            for victim, after in zip(victims, (21, 50), strict=True):
                wait_until(lambda after=after: len(accepted) >= after or sending.done())
                time.sleep(random.random() / 20)
                kill(victim)
            sending.result()

        found = expect(api.get(PATH, params={"wait": 200}), 200)
        [alert] = found["alerts"]
        assert (found["rows"], found["judged"], alert["type"]) == (20_000, True, "check")
        assert alert["period"] == f"{rows['decided'][10_000]}T00:00:00Z"

        def opened():
            events = [each for each in receiver.received if each.payload["data"]["type"] == "check"]
            return {each.id: each.payload["data"]["alert"] for each in events}

        assert list(wait_until(opened).values()) == [alert["id"]]
        expect(api.post("/v1/monitors", json=SPEC | {"name": "calm"}), 201)
        api.post("/v1/monitors/calm/rows", content=rows.write_csv(), params={"wait": 200})
        assert api.get(f"{PATH}/series").json() == api.get("/v1/monitors/calm/series").json()

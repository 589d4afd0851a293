"""From the post of a batch that causes an alert until the receiver has the event.

Each monitor already holds 90 days. Another webhook's receiver hangs throughout.
"""

import random
import time
from datetime import UTC, datetime
from statistics import median

import polars as pl

from benchmarks.harness import Figure, service
from evenhand.client import Client
from evenhand.samples import SCREENING_MONITOR, screening
from tests.support.deployment import KEY, MODES
from tests.webhooks.receiver import Receiver

ALERTS = 15


def _delay(client, receiver, name):
    client.create_monitor(
        SCREENING_MONITOR | {"name": name, "checks": SCREENING_MONITOR["checks"][:1]}
    )
    fair = screening().with_columns(sex=pl.col("sex").shuffle(seed=0))
    assert client.send_rows(name, fair, wait=120).status == "ok"
    unfair = screening(1_000, seed=99).with_columns(
        decided=datetime.now(UTC).date(),
        shortlisted=pl.when(pl.col("sex") == "male").then("shortlisted").otherwise(pl.lit("no")),
    )
    receiver.received.clear()
    time.sleep(1 + random.random())  # Out of step with every timer.
    started = time.monotonic()
    client.send_rows(name, unfair)
    (request,) = receiver.wait_for(1)
    assert request.payload["data"]["monitor_name"] == name
    return request.at - started


def measure(alerts=ALERTS):
    for mode in MODES:
        with (
            Receiver() as receiver,
            Receiver() as hanging,
            service(mode, webhook_hosts="127.0.0.1") as running,
            Client(running.server.url, KEY) as client,
        ):
            hanging.answering.clear()
            for each in (hanging, receiver):
                client.create_webhook(each.url, events=["alert.opened"])
            delays = [_delay(client, receiver, f"monitor-{n}") for n in range(alerts)]
        yield Figure(
            f"A batch to its alert at the receiver, {mode}: the slowest of {alerts}",
            max(delays),
            "s",
            at_most=2,
            note=f"Median {median(delays):.2f} s",
        )

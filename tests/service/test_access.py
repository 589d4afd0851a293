import socket

import polars as pl
import pytest

from evenhand.samples import SCREENING_MONITOR, hiring
from tests.support import specs
from tests.support.deployment import KEY, Api, expect, problem
from tests.webhooks.receiver import Receiver, subscribe

OPEN = {"/healthz", "/readyz"}


@pytest.fixture
def monitor(api, name):
    monitor = expect(api.post("/v1/monitors", json=SCREENING_MONITOR | {"name": name}), 201)["id"]
    yield monitor
    expect(api.delete(f"/v1/monitors/{monitor}"), 204)


@pytest.fixture
def delivery(api):
    """The ids of a webhook and of one delivery to it."""
    with Receiver() as receiver:
        webhook = subscribe(api, receiver, "alert.opened")["id"]
        yield webhook, expect(api.post(f"/v1/webhooks/{webhook}/test"), 202)["id"]
        expect(api.delete(f"/v1/webhooks/{webhook}"), 204)


def test_every_route_with_no_key_a_revoked_one_a_read_only_one_and_a_strangers(
    api, deployment, dataset, name, plan, monitor, delivery
):
    webhook, delivery = delivery
    job = api.get(f"/v1/plans/{plan}").json()["job"]
    nobody = Api(deployment.server.url, key=None)
    stranger = deployment.caller(name)
    reader = deployment.caller("default", "--read-only")
    revoked = deployment.caller("default")
    expect(revoked.get("/v1/jobs"), 200)
    deployment.command("keys", "revoke", revoked.headers["Authorization"][7:], check=True)

    paths = api.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths.keys() - OPEN for method in paths[path]]
    assert len(routes) >= 20
    for method, template in routes:
        own = dataset if "datasets" in template else webhook if "webhooks" in template else job
        path = template.format(id=own, plan=plan, monitor=monitor, delivery=delivery)
        applies = template.endswith("/transform")
        body = hiring(5).to_dicts() if applies else specs.repair(dataset)

        def call(caller, method=method, path=path, body=body):
            return caller.request(method, path, json={"post": body, "patch": {}}.get(method))

        assert "missing" in problem(call(nobody), 401), template
        assert "revoked" in problem(call(revoked), 401), template
        assert "dry_run" in problem(call(api, path=f"{path}?dry_run=1"), 422), template
        if template.endswith("/export") or (method != "get" and not applies):
            assert "read-only" in problem(call(reader), 403), template
        else:
            assert call(reader).status_code == (409 if "preview" in template else 200), template
        if "{" in template or (method, path) == ("post", "/v1/jobs"):
            problem(call(stranger), 404)
        elif method == "get":
            text = call(stranger).raise_for_status().text
            secrets = (dataset, job, plan, monitor, webhook, "default")
            assert not any(secret in text for secret in secrets), template

    problem(stranger.get(f"/v1/plans/{name}"), 404)
    spec = {"kind": "transform", "dataset": stranger.upload(hiring(5)), "plan": plan}
    problem(stranger.post("/v1/jobs", json=spec), 404)
    for path in OPEN:
        expect(nobody.get(path), 200)


def test_the_key_is_checked_before_the_body_is_read(api):
    with socket.create_connection(("127.0.0.1", api.base_url.port), timeout=60) as connection:
        connection.sendall(
            b"POST /v1/datasets HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000\r\n"
            b"Content-Type: multipart/form-data; boundary=b\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


def test_logs_name_the_key_and_hold_no_secret_or_cell(api, deployment, plan):
    dataset = api.upload(hiring(20).with_columns(sex=pl.lit("Zaphod")))
    failed = api.submit({"kind": "transform", "dataset": dataset, "plan": plan}, wait=300)
    assert "Zaphod" in failed["error"]["detail"]
    api.get(f"/v1/datasets/{dataset}/content")
    api.delete(f"/v1/datasets/{dataset}")

    logs = "".join(process.log.read_text() for process in (deployment.server, *deployment.workers))
    assert "Zaphod" not in logs and KEY not in logs
    assert ("/sign-in/" in logs) == (deployment.mode == "embedded")
    key_id = deployment.command("keys", "list").stdout.split()[0]
    trail = [line for line in logs.splitlines() if dataset in line and key_id in line]
    for event in ("created", "downloaded", "deleted"):
        assert any(f"dataset {event}" in line for line in trail)

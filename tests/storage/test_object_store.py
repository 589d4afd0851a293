"""A cluster on a real S3 server, through outages and crashes."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from evenhand.samples import hiring
from tests.storage.conftest import noise
from tests.support import specs
from tests.support.deployment import KEY, Api, Server, as_parquet, deploy, expect, problem
from tests.support.docs import examples, run_shell
from tests.support.s3 import KEYS
from tests.support.servers import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def running(s3, tmp_path_factory):
    with deploy("cluster", tmp_path_factory.mktemp("stored"), storage_url=s3.new_url()) as running:
        running.chunks = lambda: s3.chunks(running.settings["storage_url"])
        yield running


def query(running, sql):
    with psycopg.connect(running.settings["database_url"]) as connection:
        return connection.execute(sql).fetchall()


def empty_caches(running):
    for process in (running.server, *running.workers):
        shutil.rmtree(process.data_dir / "cache", ignore_errors=True)


def test_each_workspace_has_one_copy_of_its_own_until_it_is_deleted(running):
    api, other, before = running.api, running.caller("other"), running.chunks()
    file = as_parquet(noise(5))
    answers = [expect(one.post("/v1/datasets", content=file), 201) for one in (api, api, other)]
    first, second, theirs = (answer.pop("id") for answer in answers)
    assert all(answer | {"created_at": 0} == answers[0] | {"created_at": 0} for answer in answers)
    ours = {key for key in running.chunks() - before if key.startswith("default/")}
    assert len(ours) == 2 and len(running.chunks() - before) == 4
    assert query(running, "SELECT count(*) FROM chunks") == [(0,)]

    expect(api.delete(f"/v1/datasets/{first}"), 204)
    empty_caches(running)
    assert api.download(second).equals(noise(5))
    expect(api.delete(f"/v1/datasets/{second}"), 204)
    assert not ours & running.chunks() and other.download(theirs).equals(noise(5))
    expect(other.delete(f"/v1/datasets/{theirs}"), 204)
    assert running.chunks() == before


def test_a_large_plan_is_an_object_that_its_imports_share(running):
    api, batch = running.api, hiring(50, seed=3).to_dicts()
    dataset, before = api.upload(hiring(20_000, seed=4)), running.chunks()
    features = ["salary", "hours", "test_score", "score"]
    spec = {"kind": "impute", "method": "knn", "sensitive": ["sex"], "features": features}
    learned = api.run(spec | {"dataset": dataset})["result"]["plan"]
    (key,) = running.chunks() - before
    document = api.get(f"/v1/plans/{learned}/export").raise_for_status().content
    imported = expect(api.post("/v1/plans", content=document), 201)["id"]
    filled = expect(api.post(f"/v1/plans/{learned}/transform", json=batch), 200)
    expect(api.delete(f"/v1/plans/{learned}"), 204)
    empty_caches(running)
    assert running.chunks() - before == {key}
    assert api.post(f"/v1/plans/{imported}/transform", json=batch).json() == filled != batch
    expect(api.delete(f"/v1/plans/{imported}"), 204)
    assert running.chunks() == before


@pytest.mark.parametrize(("outage", "seed"), [("down", 1), ("frozen", 2)])
def test_while_the_store_is_away_requests_get_503_and_jobs_wait(running, s3, outage, seed):
    api, rows, log = running.api, hiring(400, seed=seed), running.workers[0].log
    dataset = api.upload(rows)
    spec = specs.example("ampute", dataset)
    undisturbed = api.download(api.run(spec)["result"]["dataset"])
    # With the job's input in the worker's cache, it is the output that has to wait.
    shutil.rmtree(running.server.data_dir / "cache")
    if outage == "down":
        empty_caches(running)
    requests = [
        ("POST", "/v1/datasets", hiring(30).write_csv()),
        ("DELETE", f"/v1/datasets/{api.upload(hiring(40))}", None),
        ("GET", f"/v1/datasets/{dataset}/content", None),
        ("GET", "/readyz", None),
    ]
    listed, waits = api.get("/v1/datasets").json(), log.read_text().count("unit waiting")

    def refusal(request):
        return problem(api.request(*request[:2], content=request[2]), 503)

    with getattr(s3, outage)(), ThreadPoolExecutor(len(requests)) as pool:
        job, started = api.submit(spec), time.monotonic()
        assert all("object store" in detail for detail in pool.map(refusal, requests))
        assert time.monotonic() - started < 10
        wait_until(lambda: log.read_text().count("unit waiting") > waits)
        assert api.job(job["id"])["status"] == "running"
        assert api.get("/v1/datasets").json() == listed
    assert api.download(api.job(job["id"], wait=120)["result"]["dataset"]).equals(undisturbed)
    assert api.download(dataset).equals(rows) and api.get("/readyz").is_success
    assert KEYS["AWS_SECRET_ACCESS_KEY"] not in running.server.log.read_text()


def test_a_crash_between_the_objects_and_their_row_leaves_nothing_for_long(running):
    api, before = running.api, running.chunks()
    listed = api.get("/v1/datasets").json()
    with psycopg.connect(running.settings["database_url"]) as holder, ThreadPoolExecutor(1) as pool:
        holder.execute("LOCK TABLE datasets IN SHARE MODE")
        upload = pool.submit(api.upload, noise(5, seed=1))
        wait_until(lambda: len(running.chunks() - before) == 2)
        running.server.stop(signal.SIGKILL)
        assert isinstance(upload.exception(), httpx.TransportError)
    running.server.start()
    assert api.get("/v1/datasets").json() == listed
    due = "due_at < extract(epoch FROM now()) + 120"
    wait_until(lambda: not query(running, f"UPDATE blobs SET due_at = 0 WHERE {due} RETURNING id"))
    assert running.chunks() == before


def test_wrong_credentials_stop_a_start_and_are_named(running, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-secret")
    ended = running.command("serve", "--port", 0, timeout=60)
    assert ended.returncode == 1 and "EVENHAND_STORAGE_URL" in ended.stderr
    assert "403" in ended.stderr and "another-secret" not in ended.stderr


def test_a_backup_made_as_the_manual_says_restores_everything(running, s3, tmp_path):
    api, rows = running.api, noise(5, seed=2)
    dataset, deleted = api.upload(rows), api.upload(hiring(77))
    _, back_up, restore = examples("docs/storage.md", "sh")
    new = {"database_url": running.postgres.new_database(), "storage_url": s3.new_url()}
    remote = {"TYPE": "s3", "PROVIDER": "Other", "ENDPOINT": s3.url}
    remote |= {name.removeprefix("AWS_"): value for name, value in KEYS.items()}
    variables = {f"RCLONE_CONFIG_TESTS_{name}": value for name, value in remote.items()} | {
        "RCLONE_CONFIG": os.devnull,
        "STORE": running.settings["storage_url"].replace("s3://", "tests:"),
        "NEW_STORE": new["storage_url"].replace("s3://", "tests:"),
        **{f"NEW_{name.upper()}": url for name, url in new.items()},
    }
    run_shell(back_up, running, tmp_path, needs=["rclone", "pg_dump"], **variables)
    # The next backup goes in the same folder, which keeps the objects of what was deleted.
    expect(api.delete(f"/v1/datasets/{deleted}"), 204)
    run_shell(back_up, running, tmp_path, needs=["rclone", "pg_dump"], **variables)
    run_shell(restore, running, tmp_path, needs=["rclone", "pg_restore"], **variables)
    assert s3.chunks(new["storage_url"]) == running.chunks()
    with Server(tmp_path, {"api_key": KEY, "slots": 1, **new}) as server:
        restored = Api(server.url, KEY)
        assert restored.get("/v1/datasets").json() == api.get("/v1/datasets").json()
        assert restored.download(dataset).equals(rows)

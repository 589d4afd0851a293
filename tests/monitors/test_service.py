"""Monitors over HTTP, with real workers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.monitors.watching import IMPACT, SPEC, decisions
from tests.support.deployment import as_parquet, expect, problem


@pytest.fixture
def make(api):
    made = []

    def make(**fields):
        made.append(expect(api.post("/v1/monitors", json=SPEC | fields), 201)["id"])
        return f"/v1/monitors/{made[-1]}"

    yield make
    for monitor in made:
        api.delete(f"/v1/monitors/{monitor}")


def test_a_monitor_from_first_row_to_deletion(api, make):
    path, rows = make(), decisions([1] * 10 + [0.3] * 5)
    assert "already a monitor 'screening'" in problem(api.post("/v1/monitors", json=SPEC), 409)
    assert expect(api.get("/v1/monitors/screening"), 200)["status"] == "unknown"
    wait = {"wait": 120}
    first, second = rows.drop("hired").head(4_000), rows.drop("hired").tail(2_000)
    receipt = expect(api.post(f"{path}/rows", content=as_parquet(first), params=wait), 202)
    assert (receipt["added"], receipt["judged"], receipt["alerts"][-1]["type"]) == (
        4_000,
        True,
        "stale",
    )
    expect(api.post(f"{path}/rows", files={"file": second.write_csv().encode()}), 202)
    expect(api.post(f"{path}/rows", json=rows.select("id", "hired").head(5).to_dicts()), 202)

    monitor = expect(api.get(path, params=wait), 200)
    [alert] = monitor["alerts"]
    assert (monitor["status"], monitor["rows"], monitor["judged"]) == ("alerting", 6_000, True)
    assert (alert["type"], alert["check"]["metric"], alert["resolved"]) == (
        "check",
        IMPACT["metric"],
        None,
    )
    assert alert["period"] == f"{rows['decided'][4_000]}T00:00:00Z"
    periods = expect(api.get(f"{path}/series"), 200)["periods"]
    assert [each["rows"] for each in periods] == [400] * 15
    assert sum(group["outcomes"] for group in periods[0]["groups"]) == 5
    assert expect(api.get(f"{path}/series", params={"last": 2}), 200)["periods"] == periods[-2:]
    assert [each["status"] for each in expect(api.get("/v1/monitors"), 200)["items"]] == [
        "alerting"
    ]
    assert "judge" not in {job["kind"] for job in expect(api.get("/v1/jobs"), 200)["items"]}

    looser = {"name": "loose", "checks": [IMPACT | {"min": 0.1}]}
    changed = expect(api.patch(path, json=looser, params=wait), 200)
    assert (changed["name"], changed["status"], changed["alerts"]) == ("loose", "ok", [])
    [withdrawn] = expect(api.get("/v1/monitors/loose/alerts"), 200)["items"]
    assert (withdrawn["id"], withdrawn["withdrawn"]) == (alert["id"], True)
    expect(api.delete(path), 204)
    problem(api.get(path), 404)
    problem(api.post(f"{path}/rows", content=second.write_csv()), 404)


def test_posts_at_once_count_each_row_once(api, make):
    path, rows = make(), decisions([1, 1], per_day=30)
    with ThreadPoolExecutor(6) as pool:
        bodies = [row.write_csv() for row in rows.iter_slices(1) for _ in range(2)]
        receipts = [
            *pool.map(lambda body: expect(api.post(f"{path}/rows", content=body), 202), bodies)
        ]
    assert sum(receipt["added"] for receipt in receipts) == 60
    assert expect(api.get(path, params={"wait": 120}), 200)["judged"]
    assert [each["rows"] for each in api.get(f"{path}/series").json()["periods"]] == [30, 30]


def test_only_its_workspace_sees_it_and_only_a_writer_feeds_it(embedded):
    made = expect(embedded.api.post("/v1/monitors", json=SPEC | {"name": "private"}), 201)
    path, body = f"/v1/monitors/{made['id']}", decisions([1], per_day=2).write_csv()
    with embedded.caller("default", "--read-only") as reader, embedded.caller("other") as other:
        expect(reader.get(path), 200)
        for refused, status in ((reader, 403), (other, 404)):
            problem(refused.post(f"{path}/rows", content=body), status)
            problem(refused.patch(path, json={}), status)
            problem(refused.delete(path), status)
        problem(other.get(f"{path}/series"), 404)
        problem(other.get(f"{path}/finding"), 404)
    expect(embedded.api.delete(path), 204)

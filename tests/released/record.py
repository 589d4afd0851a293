"""`python -m tests.released.record` stores this release's fixtures. Run it once, at the release."""

import json
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path

from evenhand.analyses import KINDS
from evenhand.samples import SAMPLES, hiring
from evenhand.version import VERSION
from tests.monitors.watching import OPPORTUNITY, SPEC, decisions
from tests.support import specs
from tests.support.deployment import deploy, expect
from tests.support.servers import wait_until
from tests.webhooks.receiver import Receiver, subscribe

MIXED = ["experience", "test_score", "department"]
VARIANTS = [
    ("repair", {"name": "joint", "features": MIXED, "id_column": "id"}),
    ("repair", {"name": "grid", "features": ["hours"], "method": "grid", "supports": 12}),
    ("postprocess", {"name": "odds", "rule": "equalized_odds"}),
    ("impute", {"name": "knn", "method": "knn"}),
    ("impute", {"name": "regression", "method": "regression"}),
    ("impute", {"name": "fair", "method": "regression", "sensitive": ["sex"], "fairness": 1}),
    ("impute", {"name": "indicator", "method": "indicator"}),
    ("alternatives", {"name": "logistic", "models": ["logistic"], "max_gap": 0.3}),
    ("alternatives", {"name": "boosting", "models": ["boosting"], "max_gap": 0.3}),
]
# A monitor's other fields are worked out again as time passes.
LASTING = ("id", "name", "spec", "rows", "rows_kept", "status", "alerts", "created_at")


def transform(api, plan, batch):
    return expect(api.post(f"/v1/plans/{plan}/transform?seed=1", json=batch), 200)


def holdings(api):
    """Everything in the workspace, as the API gives it, by path."""
    held = {}
    for things in ("datasets", "jobs", "plans"):
        for item in expect(api.get(f"/v1/{things}"), 200)["items"]:
            path = f"/v1/{things}/{item['id']}"
            held[path] = expect(api.get(path), 200)
            if things == "datasets":
                held[f"{path}/content"] = api.get(f"{path}/content").raise_for_status().text
    return held


def monitored_rows():
    """Days that are long over: an alert opens and resolves, and another stays open."""
    return decisions([1] * 4 + [0.3] * 3 + [1] * 8 + [0.3] * 3, per_day=300, last=date(2025, 6, 30))


def watch(api, receiver):
    webhook = subscribe(api, receiver, "alert.opened", "alert.resolved")
    baseline = api.upload(decisions([1], last=date(2025, 1, 1), seed=1).write_csv())
    spec = SPEC | {"baseline": baseline, "checks": [*SPEC["checks"], OPPORTUNITY]}
    path = f"/v1/monitors/{expect(api.post('/v1/monitors', json=spec), 201)['id']}"
    receipt = expect(api.post(f"{path}/rows?wait=120", content=monitored_rows().write_csv()), 202)
    assert receipt["judged"] and receipt["alerts"]
    # The silence since those days is announced last, and later than the rest.
    wait_until(lambda: any(each.payload["data"]["type"] == "stale" for each in receiver.received))
    wait_until(lambda: not api.get(f"/v1/webhooks/{webhook['id']}").json()["pending"])


def watchers(api):
    """The monitors and webhooks, by path."""
    held = {}
    for item in expect(api.get("/v1/monitors"), 200)["items"]:
        path = f"/v1/monitors/{item['id']}"
        monitor = expect(api.get(f"{path}?wait=120"), 200)
        held[path] = {name: monitor[name] for name in LASTING}
        held[f"{path}/series"] = {"periods": expect(api.get(f"{path}/series"), 200)["periods"]}
    for webhook in expect(api.get("/v1/webhooks"), 200)["items"]:
        held[f"/v1/webhooks/{webhook['id']}"] = webhook
    return held


def reports(api):
    """What each job's report concludes, and the figures in its tables, by the job's path."""
    said = {}
    for job in expect(api.get("/v1/jobs"), 200)["items"]:
        path = f"/v1/jobs/{job['id']}"
        finding = expect(api.get(f"{path}/finding"), 200)
        cells = {c["text"] for table in finding["tables"] for row in table["rows"] for c in row}
        figures = sorted(text for text in cells if any(map(str.isdigit, text)))
        said[path] = {"headline": finding["headline"], "tone": finding["tone"], "figures": figures}
    return said


def record(folder):
    batch = hiring(40, seed=9).to_dicts()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        receiver = stack.enter_context(Receiver())
        hosts = f"127.0.0.1:{receiver.port}"
        running = stack.enter_context(deploy("embedded", scratch, webhook_hosts=hosts))
        api = running.api
        datasets = {
            name: api.upload(make().head(850).write_csv()) for name, make in SAMPLES.items()
        }
        for kind, changes in [*((kind, {}) for kind in KINDS), *VARIANTS]:
            api.run(specs.example(kind, datasets[KINDS[kind].sample], **changes))
        watch(api, receiver)
        (folder / "plans").mkdir(parents=True)
        transforms = {}
        for name in {plan["name"] for plan in api.get("/v1/plans").json()["items"]}:
            (folder / f"plans/{name}.json").write_text(api.get(f"/v1/plans/{name}/export").text)
            transforms[name] = transform(api, name, batch)
        expected = {"batch": batch, "transforms": transforms, "holdings": holdings(api)}
        expected |= {"watchers": watchers(api), "last_rows": monitored_rows().tail(5).write_csv()}
        (folder / "expected.json").write_text(json.dumps(expected, sort_keys=True) + "\n")
        (folder / "reports.json").write_text(json.dumps(reports(api), sort_keys=True) + "\n")
        running.server.stop()
        with closing(sqlite3.connect(running.server.data_dir / "evenhand.sqlite3")) as database:
            database.execute("VACUUM INTO ?", [str(folder / "evenhand.sqlite3")])


if __name__ == "__main__":
    record(Path(__file__).parent / VERSION)

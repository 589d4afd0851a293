"""What users stored with any release opens whole in this one. Never remake an old fixture."""

import html
import json
import shutil
from functools import partial
from pathlib import Path

import pytest
from alembic import command
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, create_engine

from evenhand.plans import PLAN_TYPES
from evenhand.store.migrate import alembic_config
from tests.released.record import holdings, transform, watchers
from tests.support.deployment import MODES, deploy, expect

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
LATER_PLAN_TYPES = {"0.1.0": {"alternatives"}}
"""What a release did not have yet. Its fixtures must hold every other type."""


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def expected(release):
    return json.loads((release / "expected.json").read_text())


def copy_to_postgres(sqlite, url):
    """The release's rows, in the schema that its own revision made."""
    source = create_engine(f"sqlite:///{sqlite}")
    target = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with source.connect() as old, target.begin() as new:
        config = alembic_config()
        config.attributes["connection"] = new
        command.upgrade(config, MigrationContext.configure(old).get_current_revision())
        (schema := MetaData()).reflect(old, only=lambda name, _: name != "alembic_version")
        for table in schema.sorted_tables:
            if rows := old.execute(table.select()).mappings().all():
                new.execute(table.delete())  # A migration may have made a row.
                new.execute(table.insert(), rows)
    source.dispose()
    target.dispose()


@pytest.fixture(scope="module", params=MODES)
def api(request, release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    (folder / "server").mkdir()
    sqlite = shutil.copy(release / "evenhand.sqlite3", folder / "server")
    fill = partial(copy_to_postgres, sqlite)
    with deploy(request.param, folder, workers=0, fill_database=fill) as deployment:
        yield deployment.api


def assert_same_rows(rows, expected_rows):
    def close(cell):
        return pytest.approx(cell, rel=1e-9) if isinstance(cell, float) else cell

    assert rows == [{name: close(cell) for name, cell in row.items()} for row in expected_rows]


def assert_holds(now, before, path=""):
    """A later release may add fields, at any depth."""
    if isinstance(before, dict):
        for name in before:
            assert_holds(now[name], before[name], f"{path} {name}")
    elif isinstance(before, list):
        for place, pair in enumerate(zip(now, before, strict=True)):
            assert_holds(*pair, f"{path} {place}")
    else:
        assert now == before, path


def test_datasets_jobs_and_plans_are_as_they_were(api, expected):
    held = holdings(api)
    for path, before in expected["holdings"].items():
        # A later release may add fields.
        now = (
            {name: held[path][name] for name in before} if isinstance(before, dict) else held[path]
        )
        assert now == before, path


def test_every_report_still_shows_its_figures_and_its_verdict(api, release, expected):
    reports = json.loads((release / "reports.json").read_text())
    assert len({expected["holdings"][path]["kind"] for path in reports}) >= 12
    for path, before in reports.items():
        page = html.unescape(api.get(f"{path}/report").raise_for_status().text)
        assert [figure for figure in before["figures"] if figure not in page] == [], path
        now = expect(api.get(f"{path}/finding"), 200)
        assert (now["headline"], now["tone"]) == (before["headline"], before["tone"]), path
        assert now["headline"] in page and release.name in page
        assert ("Evenhand 0.1.0 made this" in page) == (release.name == "0.1.0"), path
        assert api.get(f"{path}/tables").status_code == 200


def test_old_jobs_get_their_headlines_and_can_be_found(api, release, expected):
    def listed(things, **query):
        items = expect(api.get(f"/v1/{things}", params=query), 200)["items"]
        return {f"/v1/{things}/{item['id']}": item for item in items}

    jobs = listed("jobs")
    for path, before in json.loads((release / "reports.json").read_text()).items():
        result = expected["holdings"][path]["result"]
        assert jobs[path]["headline"] == before["headline"]
        assert jobs[path]["verdict"] == result.get("verdict")
        assert path in listed("jobs", q=before["headline"][:40].upper())
    for path, plan in listed("plans").items():
        assert path in listed("plans", q=plan["name"].upper())
        if job := jobs.get(f"/v1/jobs/{plan['job']}"):
            assert plan["headline"] == job["headline"]
    made = listed("datasets", origin="made")
    assert made
    for path, dataset in made.items():
        assert path in listed("datasets", q=dataset["name"].upper(), source=dataset["source"])


def test_stored_and_exported_plans_transform_as_they_did(api, release, expected):
    types = set()
    for name, rows in expected["transforms"].items():
        assert_same_rows(transform(api, f"{name}@1", expected["batch"]), rows)
        document = (release / f"plans/{name}.json").read_bytes()
        imported = expect(api.post("/v1/plans", content=document), 201)
        assert_same_rows(transform(api, imported["id"], expected["batch"]), rows)
        types.add(imported["type"])
    assert types == PLAN_TYPES.keys() - LATER_PLAN_TYPES.get(release.name, set())


def test_monitors_and_webhooks_are_as_they_were_and_know_their_rows(api, release, expected):
    held, before = watchers(api), expected.get("watchers", {})
    assert held.keys() == before.keys() and bool(held) == (release.name != "0.1.0")
    assert_holds(held, before)
    for monitor in expect(api.get("/v1/monitors"), 200)["items"]:
        path = f"/v1/monitors/{monitor['id']}"
        receipt = expect(api.post(f"{path}/rows", content=expected["last_rows"]), 202)
        assert (receipt["received"], receipt["added"], receipt["updated"]) == (5, 0, 0)
        assert api.get(f"{path}/report").status_code == 200

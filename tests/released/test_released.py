"""What users stored with any release opens whole in this one. Never remake an old fixture."""

import json
import shutil
from pathlib import Path

import pytest

from evenhand.plans import PLAN_TYPES
from tests.released.record import holdings, transform
from tests.support.deployment import deploy, expect

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def expected(release):
    return json.loads((release / "expected.json").read_text())


@pytest.fixture(scope="module")
def api(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    (folder / "server").mkdir()
    shutil.copy(release / "evenhand.sqlite3", folder / "server")
    with deploy("embedded", folder) as deployment:
        yield deployment.api


def assert_same_rows(rows, expected_rows):
    def close(cell):
        return pytest.approx(cell, rel=1e-9) if isinstance(cell, float) else cell

    assert rows == [{name: close(cell) for name, cell in row.items()} for row in expected_rows]


def test_datasets_jobs_and_plans_are_as_they_were(api, expected):
    held = holdings(api)
    for path, before in expected["holdings"].items():
        # A later release may add fields.
        now = (
            {name: held[path][name] for name in before} if isinstance(before, dict) else held[path]
        )
        assert now == before, path


def test_every_result_still_has_its_report(api, expected):
    jobs = [path for path in expected["holdings"] if path.startswith("/v1/jobs")]
    assert len(jobs) >= 12
    for path in jobs:
        assert api.get(f"{path}/report").status_code == 200, path


def test_stored_and_exported_plans_transform_as_they_did(api, release, expected):
    types = set()
    for name, rows in expected["transforms"].items():
        assert_same_rows(transform(api, f"{name}@1", expected["batch"]), rows)
        document = (release / f"plans/{name}.json").read_bytes()
        imported = expect(api.post("/v1/plans", content=document), 201)
        assert_same_rows(transform(api, imported["id"], expected["batch"]), rows)
        types.add(imported["type"])
    assert release != RELEASES[-1] or types == set(PLAN_TYPES)

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from evenhand.samples import hiring
from tests.support import specs
from tests.support.deployment import KEY, Api, Server
from tests.support.docs import examples, run_shell

*_, ON_SQLITE, ON_POSTGRES = examples("docs/operating.md", "sh")


@pytest.mark.slow
def test_a_backup_made_as_the_manual_says_restores_everything(
    api, deployment, dataset, plan, tmp_path
):
    running = api.submit(specs.study(dataset, 30))
    url = deployment.postgres and deployment.postgres.new_database()
    restored = Server(
        tmp_path, {"api_key": KEY, "slots": 1, "lease_seconds": 4, "database_url": url}
    )
    if url:
        run_shell(ON_POSTGRES, deployment, tmp_path, needs=["pg_dump"], NEW_DATABASE_URL=url)
    else:
        run_shell(
            ON_SQLITE, deployment, tmp_path, needs=["sqlite3"], NEW_DATA_DIR=restored.data_dir
        )

    def holdings(api):
        return (
            api.download(dataset).rows(),
            api.job(api.get(f"/v1/plans/{plan}").json()["job"]),
            api.post(f"/v1/plans/{plan}/transform?seed=1", json=hiring(20).to_dicts()).json(),
            specs.comparable(api.job(running["id"], wait=300)["result"])["cells"],
        )

    with restored:
        assert holdings(Api(restored.url, KEY)) == holdings(api)


def test_the_backup_of_sqlite_ends_beside_a_busy_writer(tmp_path):
    """SQLite's own `.backup` starts again at every write."""
    live = SimpleNamespace(server=SimpleNamespace(url=None, data_dir=tmp_path), settings={})
    with closing(sqlite3.connect(tmp_path / "evenhand.sqlite3", isolation_level=None)) as writer:
        writer.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF; CREATE TABLE beats (at);"
            "CREATE TABLE chunks AS SELECT zeroblob(60000000) AS content"
        )
        with ThreadPoolExecutor(1) as pool:
            new, deadline = tmp_path / "new", time.monotonic() + 30
            backup = pool.submit(
                run_shell, ON_SQLITE, live, tmp_path, needs=["sqlite3"], NEW_DATA_DIR=new
            )
            while not backup.done():
                assert time.monotonic() < deadline
                writer.execute("INSERT INTO beats VALUES (0)")
        backup.result()
    with closing(sqlite3.connect(new / "evenhand.sqlite3")) as restored:
        assert restored.execute("SELECT length(content) FROM chunks").fetchall() == [(60_000_000,)]

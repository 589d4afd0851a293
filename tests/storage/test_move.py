"""What 0.1.0 stored is upgraded in place, and moves to an object store and back."""

import hashlib
import json
import shutil
import sqlite3
import subprocess
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import select

from evenhand.settings import Settings
from evenhand.store import maintenance, plans
from evenhand.store.database import Database
from evenhand.store.migrate import migrate
from evenhand.store.tables import PlanRow
from tests.released.record import holdings
from tests.released.test_released import copy_to_postgres
from tests.storage.test_blobs import let_time_pass
from tests.support.deployment import clean_environment, deploy
from tests.support.docs import examples, run_shell
from tests.support.servers import EVENHAND, wait_until

RELEASE = Path(__file__).parents[1] / "released/0.1.0"


def old_database(folder):
    folder.mkdir(exist_ok=True)
    return shutil.copy(RELEASE / "evenhand.sqlite3", folder)


def column(sqlite, sql):
    with closing(sqlite3.connect(sqlite)) as connection:
        return [value for (value,) in connection.execute(sql)]


def hashes_in(s3, url):
    """Of each blob's objects, joined in order."""
    files = defaultdict(hashlib.sha256)
    for key in sorted(s3.chunks(url)):
        files[key.rpartition("/")[0]].update(s3.store(url).get(key).bytes())
    return sorted(file.hexdigest() for file in files.values())


@pytest.mark.slow
def test_a_running_server_has_all_that_it_had_after_the_move(s3, tmp_path):
    sqlite, url = old_database(tmp_path / "server"), s3.new_url()
    hashes = column(sqlite, "SELECT DISTINCT parquet_sha256 FROM datasets ORDER BY 1")
    with deploy("embedded", tmp_path, storage_url=url) as running:
        run_shell(examples("docs/storage.md", "sh")[0], running, tmp_path)
        assert hashes_in(s3, url) == hashes and column(sqlite, "SELECT count(*) FROM chunks") == [0]
        held = holdings(running.api)
    for path, before in json.loads((RELEASE / "expected.json").read_text())["holdings"].items():
        now = {name: held[path][name] for name in before} if type(before) is dict else held[path]
        assert now == before, path


@pytest.mark.slow
def test_a_move_that_is_killed_loses_nothing_and_carries_on(s3, postgres, tmp_path):
    sqlite = old_database(tmp_path / "old")
    hashes = column(sqlite, "SELECT DISTINCT parquet_sha256 FROM datasets ORDER BY 1")
    given = {"database_url": postgres.new_database(), "storage_url": s3.new_url()}
    given["data_dir"] = tmp_path / "data"
    copy_to_postgres(sqlite, given["database_url"])
    migrate(database := Database(Settings(**given)))
    storage = maintenance.prepare_storage(Settings(**given), database)
    command, environment = [*EVENHAND, "storage", "move"], clean_environment(**given)

    with psycopg.connect(given["database_url"]) as holder:
        # The second file is copied, and then cannot take the place of its original.
        ids = holder.execute("SELECT DISTINCT ON (sha256) id FROM blobs ORDER BY sha256, id")
        holder.execute("SELECT FROM blobs WHERE id = %s FOR UPDATE", sorted(ids)[1])
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as move:
            wait_until(lambda: move.poll() or len(s3.chunks(given["storage_url"])) == 2)
            move.kill()
    assert {outcome.is_sound for outcome in maintenance.check(storage)} == {True}

    let_time_pass(storage)
    resumed = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert len(resumed.stdout.splitlines()) == len(hashes) - 1
    assert hashes_in(s3, given["storage_url"]) == hashes

    assert len(list(maintenance.move(storage, "database"))) == len(hashes)
    assert not s3.chunks(given["storage_url"])
    assert [outcome.is_sound for outcome in maintenance.check(storage)] == [True] * len(hashes)
    database.close()


def test_large_plans_leave_their_rows_and_a_damaged_file_stays_behind(tmp_path, monkeypatch):
    sqlite = old_database(tmp_path / "data")
    (damaged,) = column(
        sqlite, "SELECT min(id) FROM datasets GROUP BY parquet_sha256 HAVING count(*) = 1 LIMIT 1"
    )
    with closing(sqlite3.connect(sqlite)) as old, old:
        old.execute("UPDATE chunks SET content = x'00' WHERE dataset_id = ?", [damaged])
    url = (tmp_path / "objects").as_uri()
    settings = Settings(data_dir=tmp_path / "data", database_url=None, storage_url=url)
    migrate(database := Database(settings))
    storage = maintenance.prepare_storage(settings, database)
    with database.read() as session:
        ids = session.execute(select(PlanRow.workspace, PlanRow.id)).all()
    exported = [plans.export_plan(storage, *plan) for plan in ids]

    monkeypatch.setattr(maintenance, "INLINE_BYTES", 100)
    outcomes = list(maintenance.move(storage, "objects"))
    assert [outcome.holders for outcome in outcomes if not outcome.is_sound] == [[damaged]]
    assert column(sqlite, "SELECT DISTINCT blob_id FROM chunks") == [damaged]
    assert column(sqlite, "SELECT DISTINCT content FROM plans") == [""]
    assert [plans.export_plan(storage, *plan) for plan in ids] == exported
    database.close()

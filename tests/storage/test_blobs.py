"""The same promises from each back end."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import psycopg
import pytest
from pydantic import SecretStr
from sqlalchemy import delete, func, select, update

from evenhand.errors import (
    Conflict,
    EvenhandError,
    NotFound,
    Unavailable,
    describe_faults,
)
from evenhand.files.parquet import save_frames
from evenhand.ids import new_id
from evenhand.limits import MIB, limits
from evenhand.settings import Settings
from evenhand.store import datasets, maintenance
from evenhand.store.chunks import CHUNK_BYTES
from evenhand.store.database import Database
from evenhand.store.migrate import migrate
from evenhand.store.tables import BlobRow, ChunkRow, DatasetRow
from evenhand.tables import Notation
from tests.storage.conftest import noise


def arriving(storage, table, workspace="w"):
    return datasets.arriving_dataset(storage, new_id("data"), table, workspace=workspace, name=None)


def add(storage, arrived):
    with storage.database.write() as session:
        return datasets.add_dataset(session, arrived).id


def store(storage, table, workspace="w"):
    with arriving(storage, table, workspace) as arrived:
        return add(storage, arrived)


def remove(storage, dataset, workspace="w"):
    with storage.database.write() as session:
        sha256 = datasets.delete_dataset(session, workspace, dataset)
    storage.erase(workspace, sha256)


def read(storage, dataset, workspace="w"):
    with storage.disk.scratch() as folder:
        return datasets.open_table(storage, workspace, dataset, folder).frame()


def count(storage, table):
    with storage.database.read() as session:
        return session.scalar(select(func.count()).select_from(table))


def keys(storage):
    return [key for some in storage.objects.keys_by_blob().values() for key in some]


def chunks(storage):
    return count(storage, ChunkRow) + len(keys(storage) if storage.objects else ())


def let_time_pass(storage):
    with storage.database.write() as session:
        session.execute(update(BlobRow).where(BlobRow.due_at.is_not(None)).values(due_at=0))


def lose_a_chunk(storage):
    if storage.objects:
        storage.objects.remove([max(keys(storage))])
    with storage.database.write() as session:
        session.execute(delete(ChunkRow).filter_by(number=1))


def zero_a_chunk(storage):
    with storage.database.write() as session:
        session.execute(update(ChunkRow).filter_by(number=0).values(content=bytes(CHUNK_BYTES)))
        blob = session.scalars(select(BlobRow)).one()
    if storage.objects:
        storage.objects.put(blob, 0, bytes(CHUNK_BYTES))


def cached(settings):
    return sorted((settings.data_dir / "cache").glob("*"))


def test_a_workspace_keeps_one_copy_until_its_last_holder_goes(storage, settings, large):
    first, second = store(storage, large), store(storage, large)
    assert chunks(storage) == 2 and count(storage, ChunkRow) == (0 if storage.objects else 2)
    with pytest.raises(NotFound):
        remove(storage, first, "another")
    remove(storage, first)
    assert read(storage, second).equals(large.frame()) and cached(settings)
    remove(storage, second)
    assert chunks(storage) == count(storage, BlobRow) == 0 and not cached(settings)


def test_workspaces_share_neither_a_copy_nor_a_cached_file(storage, settings, large):
    ours, theirs = store(storage, large), store(storage, large, "another")
    read(storage, ours), read(storage, theirs, "another")
    assert chunks(storage) == 4 and len(cached(settings)) == 2
    remove(storage, ours)
    assert chunks(storage) == 2 and len(cached(settings)) == 1
    assert read(storage, theirs, "another").equals(large.frame())


def test_equal_files_that_arrive_together_leave_one_copy(storage, large):
    together = Barrier(3)

    def upload(_):
        with arriving(storage, large) as arrived:
            together.wait(60)
            return add(storage, arrived)

    with ThreadPoolExecutor(3) as pool:
        stored = list(pool.map(upload, range(3)))
    assert chunks(storage) == 2
    assert all(read(storage, dataset).equals(large.frame()) for dataset in stored)


def test_an_upload_that_races_the_deletion_of_its_twin_never_lacks_its_bytes(storage, tmp_path):
    table = save_frames([noise(0.01)], tmp_path / "small.parquet", Notation())
    twin = store(storage, table)
    with arriving(storage, table) as arrived, pytest.raises(Unavailable):
        remove(storage, twin)
        add(storage, arrived)
    with ThreadPoolExecutor(1) as pool:
        for _ in range(10):
            twin, new = store(storage, table), None
            with arriving(storage, table) as arrived, suppress(Unavailable):
                removal = pool.submit(remove, storage, twin)
                new = add(storage, arrived)
            removal.result()
            assert chunks(storage) == count(storage, DatasetRow) == bool(new)
            if new:
                remove(storage, new)


def test_an_arriving_file_is_unseen_is_spared_and_goes_if_unclaimed(storage, large):
    with arriving(storage, large):
        storage.tidy()
        assert chunks(storage) == 2 and count(storage, DatasetRow) == 0
        assert maintenance.strays(storage) == []
    assert chunks(storage) == count(storage, BlobRow) == 0


def test_a_file_whose_writer_stalled_is_cleared_away_and_never_appears(storage, large):
    with arriving(storage, large) as arrived:
        let_time_pass(storage)
        while chunks(storage):
            storage.tidy()
        with pytest.raises(Unavailable):
            add(storage, arrived)
        if storage.objects:
            storage.objects.put(arrived.blob, 1, b"a write that came late")
        let_time_pass(storage)
        storage.tidy()
        assert chunks(storage) == count(storage, BlobRow) == count(storage, DatasetRow) == 0


def test_a_deletion_that_was_cut_short_is_finished(storage, large):
    dataset = store(storage, large)
    with storage.database.write() as session:
        datasets.delete_dataset(session, "w", dataset)
    for _ in range(3):
        storage.tidy()
    assert chunks(storage) == count(storage, BlobRow) == 0


@pytest.mark.parametrize("damage", [lose_a_chunk, zero_a_chunk])
def test_damage_is_refused_found_and_mended_by_uploading_again(storage, large, damage):
    dataset = store(storage, large)
    damage(storage)
    with pytest.raises(EvenhandError, match="checksum"):
        read(storage, dataset)
    assert [(it.holders, it.is_sound) for it in maintenance.check(storage)] == [([dataset], False)]
    store(storage, large)
    assert read(storage, dataset).equals(large.frame()) and chunks(storage) == 2


@pytest.mark.parametrize("settings", ["database"], indirect=True)
def test_the_cache_keeps_to_its_cap_and_takes_nothing_from_a_reader(
    storage, settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(limits(), "max_cache_bytes", int(2.5 * MIB))
    frames = [noise(megabytes, seed) for seed, megabytes in enumerate([1, 1, 1, 3])]
    a, b, c, huge = (
        store(storage, save_frames([frame], tmp_path / "file", Notation())) for frame in frames
    )
    read(storage, a)
    (file_of_a,) = cached(settings)
    read(storage, b), read(storage, a), read(storage, c)
    assert len(cached(settings)) == 2 and file_of_a in cached(settings)
    with storage.disk.scratch() as folder:
        in_use = datasets.open_table(storage, "w", b, folder)
        assert read(storage, huge).equals(frames[3])
        remove(storage, b)
        assert in_use.frame().equals(frames[1])
    assert sum(file.stat().st_size for file in cached(settings)) <= 2.5 * MIB


@pytest.mark.parametrize("settings", ["folder"], indirect=True)
def test_a_process_does_not_start_without_the_store_that_has_the_files(
    storage, settings, large, tmp_path
):
    dataset = store(storage, large)
    for url in (None, (tmp_path / "another").as_uri()):
        with pytest.raises(Conflict, match="EVENHAND_STORAGE_URL"):
            other = settings.model_copy(update={"storage_url": url})
            maintenance.prepare_storage(other, storage.database)
    # As when a shared disk is not mounted.
    shutil.move(tmp_path / "objects", tmp_path / "away")
    for action in (lambda: read(storage, dataset), lambda: store(storage, large)):
        with pytest.raises(Unavailable):
            action()
    shutil.move(tmp_path / "away", tmp_path / "objects")
    assert read(storage, dataset).equals(large.frame())


@pytest.mark.parametrize("settings", ["folder"], indirect=True)
def test_a_store_serves_one_database_until_another_adopts_it(storage, settings, large, tmp_path):
    def start(name, **options):
        other = settings.model_copy(update={"data_dir": tmp_path / name})
        migrate(database := Database(other))
        return maintenance.prepare_storage(other, database, **options)

    dataset = store(storage, large)
    shutil.copytree(settings.data_dir, tmp_path / "restored")
    for name in ("new", "restored"):
        with pytest.raises(Conflict, match="another database"):
            start(name)
    start("restored", adopt=True)
    remove(storage, dataset)
    for action in (
        storage.tidy,
        lambda: maintenance.strays(storage),
        lambda: store(storage, large),
    ):
        with pytest.raises(Unavailable, match="adopted"):
            action()
    assert read(start("restored"), dataset).equals(large.frame())


@pytest.mark.slow
@pytest.mark.parametrize("settings", ["s3"], indirect=True)
def test_a_copy_in_postgres_is_another_database_to_any_role(storage, settings, postgres):
    storage.database.close()
    server, _, name = settings.database_url.get_secret_value().rpartition("/")
    with psycopg.connect(postgres.new_database(), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE restored TEMPLATE {name}")
        admin.execute("CREATE ROLE plain LOGIN IN ROLE pg_read_all_data")
    url = f"postgresql://plain@{server.rpartition('@')[2]}/restored"
    database = Database(copy := settings.model_copy(update={"database_url": SecretStr(url)}))
    with pytest.raises(Conflict, match="another database"):
        maintenance.prepare_storage(copy, database)
    adopted = maintenance.prepare_storage(copy, database, adopt=True)
    assert storage.objects.owners() == [adopted.identity] != [storage.identity]
    database.close()


@pytest.mark.parametrize("settings", ["folder"], indirect=True)
def test_a_move_cannot_start_on_another_store_than_the_servers(storage, settings, tmp_path):
    mistyped = settings.model_copy(update={"storage_url": (tmp_path / "objcets").as_uri()})
    with pytest.raises(Conflict, match="not the one"):
        maintenance.prepare_storage(mistyped, storage.database)


@pytest.mark.parametrize("settings", ["database"], indirect=True)
def test_a_data_folder_needs_no_hard_links(storage, large, monkeypatch):
    def link(source, _):
        os.stat(source)  # noqa: PTH116
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", link)
    dataset = store(storage, large)
    assert all(read(storage, dataset).equals(large.frame()) for _ in range(2))


@pytest.mark.parametrize("url", ["s3://bucket", "gs://bucket/a/b", "az://box/a", "file:///a/b"])
def test_each_kind_of_url_is_accepted(url):
    assert Settings(storage_url=url).storage_url == url


@pytest.mark.parametrize(
    "url", ["bucket", "s3://", "https://host/a", "s3://key:hush@bucket", "file://a/b", "s3://b?x=1"]
)
def test_any_other_url_is_refused_without_being_shown(url):
    with pytest.raises(ValueError, match="EVENHAND_STORAGE_URL") as refusal:
        Settings(storage_url=url)
    assert "hush" not in describe_faults(refusal.value.errors())

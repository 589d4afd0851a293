"""The store and the engine, step by step in this process, on both databases."""

import pytest

from evenhand.files.parquet import save_frames
from evenhand.ids import new_id
from evenhand.samples import hiring
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.datasets import add_dataset, arriving_dataset
from evenhand.store.migrate import migrate
from evenhand.store.storage import Storage
from evenhand.tables import Notation
from tests.support.servers import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    on_postgres = request.param == "postgres"
    url = request.getfixturevalue("postgres").new_database() if on_postgres else None
    return Settings(data_dir=tmp_path / "data", database_url=url, broker_url=None, api_key=None)


@pytest.fixture
def database(settings):
    database = Database(settings)
    migrate(database)
    yield database
    database.close()


@pytest.fixture
def dataset(settings, database, tmp_path):
    table = save_frames([hiring(300)], tmp_path / "hiring.parquet", Notation())
    return store(Storage(settings, database), table)


def store(storage, table):
    dataset = new_id("data")
    with (
        arriving_dataset(storage, dataset, table, workspace="w", name="hiring.csv") as arrived,
        storage.database.write() as session,
    ):
        add_dataset(session, arrived)
    return dataset

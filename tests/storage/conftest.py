import numpy as np
import polars as pl
import pytest

from evenhand.files.parquet import save_frames
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.maintenance import prepare_storage
from evenhand.store.migrate import migrate
from evenhand.tables import Notation
from tests.support.s3 import S3
from tests.support.servers import Postgres


@pytest.fixture(scope="package")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="package")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["database", "folder", pytest.param("s3", marks=pytest.mark.slow)])
def settings(request, tmp_path):
    urls = {"database_url": None, "storage_url": None}
    if request.param == "folder":
        urls["storage_url"] = (tmp_path / "objects").as_uri()
    elif request.param == "s3":
        urls["database_url"] = request.getfixturevalue("postgres").new_database()
        urls["storage_url"] = request.getfixturevalue("s3").new_url()
    return Settings(data_dir=tmp_path / "data", broker_url=None, api_key=None, **urls)


@pytest.fixture
def storage(settings):
    database = Database(settings)
    migrate(database)
    yield prepare_storage(settings, database)
    database.close()


def noise(megabytes, seed=0):
    return pl.DataFrame({"x": np.random.default_rng(seed).random(int(megabytes * 2**17))})


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """A table of two chunks."""
    return save_frames([noise(5)], tmp_path_factory.mktemp("large") / "large.parquet", Notation())

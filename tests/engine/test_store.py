import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic import command
from pydantic import SecretStr
from sqlalchemy import delete, text

from evenhand.errors import Conflict, NotFound, Unauthorized
from evenhand.store import datasets, keys
from evenhand.store.database import lock
from evenhand.store.migrate import alembic_config, migrate
from evenhand.store.tables import DatasetRow, WorkerRow


def test_migrations_make_the_schema_of_the_models(database):
    config = alembic_config()
    with database.write() as session:
        config.attributes["connection"] = session.connection()
        command.check(config)
        session.execute(text("ALTER TABLE workers ADD COLUMN stray TEXT"))
        with pytest.raises(Exception, match="stray"):
            command.check(config)


def test_a_database_from_a_newer_release_is_left_alone(database):
    with database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Conflict, match="newer"):
        migrate(database)


def test_writers_under_one_name_lose_no_update(database):
    with database.write() as session:
        session.add(WorkerRow(id="counter", slots=0, version="", has_sdpa=False, due_at=0))

    def add_one(_):
        with database.write() as session:
            lock(session, "counter")
            session.get_one(WorkerRow, "counter").slots += 1

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_one, range(120)))
    with database.read() as session:
        assert session.get_one(WorkerRow, "counter").slots == 120


def test_a_row_deleted_while_it_is_read_is_not_found(database, dataset):
    with pytest.raises(NotFound), database.read() as reader:
        row = reader.get_one(DatasetRow, dataset)
        with database.write() as session:
            session.execute(delete(DatasetRow))
        datasets.show_dataset(row)


def test_the_first_key_is_made_once_private_and_stored_hashed(database, settings):
    with database.write() as session:
        secret = keys.ensure_first_key(session, settings)
    with database.write() as session:
        assert keys.ensure_first_key(session, settings) == secret
        assert keys.authenticate(session, secret).workspace == "default"
        assert secret not in str(session.execute(text("SELECT * FROM keys")).all())
    assert stat.S_IMODE((settings.data_dir / "api-key").stat().st_mode) == 0o600


def test_changing_the_configured_key_shuts_out_the_old_one(database, settings):
    for secret in ("a" * 24, "b" * 24):
        settings.api_key = SecretStr(secret)
        with database.write() as session:
            keys.ensure_first_key(session, settings)
    with database.read() as session:
        assert keys.authenticate(session, "b" * 24).workspace == "default"
        with pytest.raises(Unauthorized):
            keys.authenticate(session, "a" * 24)


def test_a_revoked_key_stays_revoked_across_starts(database, settings):
    settings.api_key = SecretStr("a" * 24)
    with database.write() as session:
        keys.ensure_first_key(session, settings)
        keys.revoke_key(session, "a" * 24)
    with database.write() as session:
        keys.ensure_first_key(session, settings)
    with database.read() as session, pytest.raises(Unauthorized):
        keys.authenticate(session, "a" * 24)

"""What an operator can get wrong at the start is named, and no password is shown."""

import subprocess

import pytest
import redis
from pydantic import ValidationError

from evenhand.errors import Unavailable, describe_faults
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.migrate import prepare
from evenhand_workers.broker import CeleryBroker
from tests.support.deployment import clean_environment
from tests.support.servers import EVENHAND, Redis, spare_port

POSTGRES = "postgresql://me:hunter2@db/evenhand"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("api_key", "hunter2"),
        ("api_key", "hunter2-hunter2-hunter2\n"),
        ("database_url", "mysql://me:hunter2@db/evenhand"),
        ("database_url", "postgresql:hunter2"),
        ("database_url", "postgresql://me:hunter2/evenhand"),
        ("database_url", "postgresql://me:a@hunter2@db/evenhand"),
        ("database_url", "postgresql://me:1/hunter2@db/evenhand"),
        ("broker_url", "amqp://me:hunter2@queue"),
        ("broker_url", "redis://:hunter2#1@queue/0"),
        ("broker_url", "redis://:hunter2@queue/jobs"),
    ],
)
def test_a_faulty_setting_is_named_and_not_shown(name, value):
    with pytest.raises(ValidationError) as caught:
        Settings(**{"database_url": POSTGRES, name: value})
    message = describe_faults(caught.value.errors())
    assert f"EVENHAND_{name.upper()}" in message and "hunter2" not in message


@pytest.mark.parametrize(
    "url", ["postgres://me:a%40b@[::1]:5432/x?sslmode=require", "postgresql:///x?host=/run/pg"]
)
def test_sound_urls_are_taken(url):
    assert Settings(database_url=url, broker_url="rediss://queue").database_url


def test_a_postgres_that_cannot_be_used_says_why(postgres, tmp_path):
    urls = {
        "refused": f"postgresql://me:hunter2@127.0.0.1:{spare_port()}/x",
        'database "typo" does not exist': postgres.url("typo").replace("@", ":hunter2@"),
    }
    for reason, url in urls.items():
        with pytest.raises(Unavailable, match=reason) as caught:
            prepare(Database(Settings(data_dir=tmp_path, database_url=url)))
        assert "hunter2" not in str(caught.value)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "evenhand.sqlite3").write_text("not a database " * 100)
    with pytest.raises(Unavailable, match=r"EVENHAND_DATA_DIR.*not a database"):
        prepare(Database(Settings(data_dir=tmp_path, database_url=None, broker_url=None)))


def test_a_wrong_redis_password_is_named(tmp_path):
    with Redis(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        client.config_set("requirepass", "right")
        url = server.url.replace("//", "//:hunter2@")
        with pytest.raises(Unavailable, match="password of EVENHAND_BROKER_URL"):
            CeleryBroker(Settings(database_url=POSTGRES, broker_url=url)).is_empty()


def test_a_data_folder_that_cannot_be_written_stops_the_start(tmp_path):
    (taken := tmp_path / "a file").touch()
    ended = subprocess.run(
        [*EVENHAND, "serve", "--port", "0"],
        env=clean_environment(data_dir=taken),
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 1
    assert "EVENHAND_DATA_DIR" in ended.stderr and "Traceback" not in ended.stderr

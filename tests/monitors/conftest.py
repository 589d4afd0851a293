import itertools
import json
import threading
import time
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

import pytest

from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.keys import Caller
from evenhand.store.migrate import migrate
from evenhand.store.storage import Storage
from evenhand.store.tables import WebhookRow
from evenhand_service.actions import monitor_rows, monitors
from evenhand_service.service import Service
from tests.monitors.watching import Watch

_NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """With no workers. The tests judge."""
    folder = tmp_path_factory.mktemp("monitors")
    settings = Settings(data_dir=folder, database_url=None, broker_url=None, api_key=None)
    migrate(database := Database(settings))
    in_this_process = SimpleNamespace(run=lambda work, size: work())
    storage = Storage(settings, database)
    with pytest.MonkeyPatch.context() as patch:
        for module in (monitors, monitor_rows):
            patch.setattr(module, "dispatch", lambda *_: None)
        yield Service(settings, database, storage, None, threading.Event(), in_this_process)
    database.close()


@pytest.fixture
def caller(service):
    """In a workspace of its own, whose events stay in the outbox."""
    workspace = f"w{next(_NUMBERS)}"
    events = json.dumps(["alert.opened", "alert.resolved"])
    with service.database.write() as session:
        session.add(WebhookRow(id=workspace, workspace=workspace, url="", secret="", events=events))
    return Caller(key_id="key", workspace=workspace, read_only=False)


@pytest.fixture
def watch(service, caller):
    return lambda **fields: partial(Watch, service, caller, name=f"m{next(_NUMBERS)}")(**fields)


@pytest.fixture
def clock(monkeypatch):
    """It stands at noon on Wednesday 10 December 2025 until a test moves it."""
    clock = SimpleNamespace(now=datetime(2025, 12, 10, 12, tzinfo=UTC).timestamp())
    monkeypatch.setattr(time, "time", lambda: clock.now)
    return clock

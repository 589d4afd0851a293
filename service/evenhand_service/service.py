"""What a running server holds."""

import threading
from dataclasses import dataclass, field

from evenhand.jobs.dispatch import Broker
from evenhand.logs import log
from evenhand.settings import Settings
from evenhand.store import keys
from evenhand.store.database import Database
from evenhand.store.disk import Disk
from evenhand.store.keys import Caller
from evenhand.store.storage import Storage
from evenhand_service.readers import Readers


@dataclass(frozen=True, eq=False)
class Service:
    settings: Settings
    database: Database
    storage: Storage
    broker: Broker
    stopping: threading.Event
    """Set at shutdown, so that long waits answer at once."""
    readers: Readers = field(default_factory=Readers)

    @property
    def disk(self) -> Disk:
        return self.storage.disk

    def authenticate(self, secret: str) -> Caller:
        with self.database.read() as session:
            return keys.authenticate(session, secret)


def record(caller: Caller, event: str, **ids: str) -> None:
    """The trail of who created, downloaded or deleted what."""
    log.info(event, key=caller.key_id, workspace=caller.workspace, **ids)

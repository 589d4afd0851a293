"""The object store as a back end. A chunk is the object WORKSPACE/BLOB/NUMBER.

A multipart upload would make one object of a file, but the parts that a crash leaves cannot be
listed or removed through obstore.
"""

import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, from_url

from evenhand.errors import InvalidInput, Unavailable
from evenhand.logs import log
from evenhand.store.database import explain
from evenhand.store.tables import BlobRow

DEADLINE = "8s"
# A quick failure is tried again, and a request that met its deadline is not.
RETRY_WITHIN = timedelta(seconds=1.5)

MARKS = "_evenhand"
"""Holds one empty object, named for the store's database. No workspace can have this name."""

_CHUNK_KEY = re.compile(r"[^/]+/([a-z]+_[0-9a-f]{20})/[0-9]{6,}")
_AWAY = "The object store cannot be used. Try again in a moment; the log has the cause."


def open_objects(url: str) -> "ObjectChunks":
    """Credentials, the region and the endpoint come from the provider's usual variables."""
    try:
        if url.startswith("file:"):
            return FolderChunks(LocalStore.from_url(url, mkdir=True))
        # Given any client options, obstore reads none from the environment.
        allow_http = os.environ.get("AWS_ALLOW_HTTP") or "false"
        options: dict[str, Any] = {
            "client_options": {"timeout": DEADLINE, "allow_http": allow_http},
            "retry_config": {"max_retries": 3, "retry_timeout": RETRY_WITHIN},
        }
        return ObjectChunks(from_url(url, **options))
    except (BaseError, ValueError, OSError) as error:
        raise InvalidInput(f"EVENHAND_STORAGE_URL cannot be used: {_reason(error)}") from None


class ObjectChunks:
    at_once = 4

    def __init__(self, store: ObjectStore) -> None:
        self._store = store
        self.trouble: str | None = None
        """Why the last request failed. For the operator, since it names the store."""
        self._trial = threading.Lock()

    def put(self, blob: BlobRow, number: int, content: bytes) -> None:
        with self._asking():
            self._store.put(_key(blob, number), content, use_multipart=False)

    def get(self, blob: BlobRow, number: int) -> bytes:
        with self._asking(), suppress(FileNotFoundError):
            return self._store.get(_key(blob, number)).bytes().to_bytes()
        return b""

    def removals(self, blob: BlobRow) -> Iterator[None]:
        self.remove(self._keys(_folder(blob)))
        yield

    def remove(self, keys: list[str]) -> None:
        with self._asking():
            while keys:
                try:
                    return self._store.delete(keys)
                except FileNotFoundError:  # Another process is removing them too.
                    keys = [key for key in keys if self._exists(key)]
        return None

    def keys_by_blob(self) -> dict[str, list[str]]:
        """Every chunk in the store. Objects of other names are not Evenhand's."""
        keys: dict[str, list[str]] = {}
        with self._asking():
            for found in (found for page in self._store.list() for found in page):
                if match := _CHUNK_KEY.fullmatch(found["path"]):
                    keys.setdefault(match[1], []).append(match[0])
        return keys

    def owners(self) -> list[str]:
        """None in a new store, a mistyped one, or a folder that is not mounted."""
        return [key.removeprefix(f"{MARKS}/") for key in self._keys(MARKS)]

    def is_owned_by(self, owner: str) -> bool:
        with self._asking():
            return self._exists(f"{MARKS}/{owner}")

    def mark(self, owner: str) -> None:
        with self._asking():
            self._store.put(f"{MARKS}/{owner}", b"")
        self.remove([f"{MARKS}/{other}" for other in self.owners() if other != owner])

    def _keys(self, folder: str) -> list[str]:
        with self._asking():
            return [found["path"] for found in self._store.list(folder).collect()]

    def _exists(self, key: str) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._store.head(key))
        return False

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """While the store is away, one thread at a time waits for it. The others fail at once."""
        with ExitStack() as stack:
            if self.trouble:
                if not self._trial.acquire(timeout=0.25):
                    raise Unavailable(_AWAY)
                stack.callback(self._trial.release)
            try:
                yield
            except (BaseError, OSError) as error:
                if full := explain(error):
                    raise full from None
                if not self.trouble:
                    log.warning("object store away", reason=_reason(error))
                self.trouble = _reason(error)
                raise Unavailable(_AWAY) from None
            self.trouble = None


class FolderChunks(ObjectChunks):
    """obstore neither flushes a file, nor lists the half-written ones that a crash leaves."""

    def __init__(self, store: LocalStore) -> None:
        super().__init__(store)
        self._root = Path(store.prefix or "/")

    def put(self, blob: BlobRow, number: int, content: bytes) -> None:
        super().put(blob, number, content)
        with self._asking():
            for name in (_key(blob, number), _folder(blob), blob.workspace, "."):
                descriptor = os.open(self._root / name, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def removals(self, blob: BlobRow) -> Iterator[None]:
        with self._asking():
            while (folder := self._root / _folder(blob)).exists():
                with suppress(FileNotFoundError):
                    shutil.rmtree(folder)
        yield


def _folder(blob: BlobRow) -> str:
    return f"{blob.workspace}/{blob.id}"


def _key(blob: BlobRow, number: int) -> str:
    return f"{_folder(blob)}/{number:06}"


def _reason(error: Exception) -> str:
    return " ".join(str(error).partition("Debug source")[0].split())[:500]

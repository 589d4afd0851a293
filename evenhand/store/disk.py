"""A machine's own files: cached blobs, and scratch folders. Both can be lost without harm."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from evenhand.limits import limits
from evenhand.store.tables import BlobRow

UNUSED_SECONDS = 7 * 86_400
# A folder is locked just after it is made.
UNLOCKED_SECONDS = 5
HASHES_PER_QUERY = 500

_STORED = select(BlobRow.workspace, BlobRow.sha256).where(
    BlobRow.state == "stored", BlobRow.sha256.in_(bindparam("hashes", expanding=True))
)


@contextmanager
def _locked(folder: Path, operation: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


class Disk:
    def __init__(self, data_dir: Path) -> None:
        self._cache = data_dir / "cache"
        self._scratch = data_dir / "scratch"

    def lend(self, workspace: str, sha256: str, destination: Path) -> bool:
        """Link a cached file into a scratch folder. False if it is not cached."""
        try:
            destination.hardlink_to(self._cached(workspace, sha256))
        except FileNotFoundError:
            return False
        os.utime(destination)
        return True

    def keep(self, workspace: str, sha256: str, source: Path) -> None:
        """Cache a file from a scratch folder, if there is room. It can always be fetched again."""
        with suppress(OSError):
            self._cache.mkdir(mode=0o700, exist_ok=True)
            # Nothing checks a cached file again, so a power cut must not leave half of one.
            with source.open("rb") as file:
                os.fsync(file.fileno())
            self._cached(workspace, sha256).hardlink_to(source)
        self._trim()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder that is removed afterwards, by `sweep` if its process is killed."""
        self._scratch.mkdir(mode=0o700, exist_ok=True)
        with TemporaryDirectory(dir=self._scratch) as name, _locked(Path(name), fcntl.LOCK_SH):
            yield Path(name)

    def sweep(self, session: Session) -> None:
        """Remove deleted and surplus files, and the scratch folders of dead processes."""
        files = list(self._cache.glob("*"))
        for start in range(0, len(files), HASHES_PER_QUERY):
            some = files[start : start + HASHES_PER_QUERY]
            found = session.connection().execute(_STORED, {"hashes": [p.suffix[1:] for p in some]})
            for path in set(some) - {self._cached(*row) for row in found}:
                path.unlink(missing_ok=True)
        self._trim()
        for folder in self._scratch.glob("*"):
            with suppress(FileNotFoundError, BlockingIOError):
                if _age(folder) > UNLOCKED_SECONDS:
                    with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                        shutil.rmtree(folder)

    def _cached(self, workspace: str, sha256: str) -> Path:
        # Were it shared, a quick answer would show that another workspace has the file.
        return self._cache / f"{workspace}.{sha256}"

    def _trim(self) -> None:
        """The least recently used go first. To remove a file that is lent would free nothing."""
        files = {}
        for path in self._cache.glob("*"):
            with suppress(FileNotFoundError):
                files[path] = path.stat()
        surplus = sum(file.st_size for file in files.values()) - limits().max_cache_bytes
        for path, file in sorted(files.items(), key=lambda item: item[1].st_mtime):
            is_stale = time.time() - file.st_mtime > UNUSED_SECONDS
            if file.st_nlink == 1 and (surplus > 0 or is_stale):
                path.unlink(missing_ok=True)
                surplus -= file.st_size


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime

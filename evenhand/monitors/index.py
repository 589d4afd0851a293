"""The records of one monitor by key, so that a batch costs the same however many came before."""

import tempfile
import weakref
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from evenhand.limits import MIB
from evenhand.methods.arrays import Codes
from evenhand.monitors.records import Records

IN_MEMORY_BYTES = 16 * MIB
MAX_LOAD, LOAD_AFTER_GROWTH = 0.5, 0.3
_KEYS_AT_ONCE = 1 << 20
# A slot holds the place of a record and, in the bits left over, a tag from its key.
_SLOT_BITS = 32


class RowIndex:
    """A hash table with linear probing. A large one keeps its records in a file with no name."""

    def __init__(self, dtype: np.dtype[np.void], folder: Path) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None
        # The first is blank, and stands for any key that is not there.
        self._records: Records = np.zeros(64, dtype)
        self._slots = np.zeros(128, np.uint32)
        self.size = 0

    @property
    def memory(self) -> int:
        return self._slots.nbytes + (0 if self._file else self._records.nbytes)

    @property
    def records(self) -> Records:
        return self._records[1 : self.size + 1]

    def find(self, keys: NDArray[np.uint64]) -> Codes:
        """(n,) the place of each key's record, or 0."""
        places, sought = np.zeros(len(keys), np.intp), np.arange(len(keys))
        slots, tags = self._homes(keys), self._tags(keys)
        while len(sought):
            entries = self._slots[slots]
            goes_on = entries != 0
            # The tag spares nearly every look at a record of another key.
            alike = np.flatnonzero(goes_on & ((entries ^ tags) <= self._place_mask))
            found = entries[alike] & self._place_mask
            is_same = self._records["key"][found] == keys[sought[alike]]
            places[sought[alike[is_same]]] = found[is_same]
            goes_on[alike[is_same]] = False
            sought, tags, slots = sought[goes_on], tags[goes_on], self._after(slots[goes_on])
        return places

    def at(self, places: Codes) -> Records:
        return self._records.take(places)

    def put(self, records: Records, places: Codes) -> None:
        """`places` are as `find` gave them for the keys, of which no two are the same."""
        is_new = places == 0
        self._records.put(places[~is_new], records.compress(~is_new))
        first, new = self.size + 1, records.compress(is_new)
        self.reserve(self.size + len(new))
        self._records[first : first + len(new)] = new
        self.size += len(new)
        self._enter(first)

    def reserve(self, size: int) -> None:
        if size >= len(self._records):
            self._lengthen(size + size // 4 + 1)
        if size > MAX_LOAD * len(self._slots):
            self._slots = np.zeros(int(size / LOAD_AFTER_GROWTH), np.uint32)
            self._enter(1)

    def _enter(self, first: int) -> None:
        for start in range(first, self.size + 1, _KEYS_AT_ONCE):
            keys = self._records["key"][start : min(start + _KEYS_AT_ONCE, self.size + 1)]
            entries = np.arange(start, start + len(keys), dtype=np.uint32) | self._tags(keys)
            slots = self._homes(keys)
            while len(slots):
                is_free = self._slots[slots] == 0
                self._slots[slots[is_free]] = entries[is_free]
                is_left = self._slots[slots] != entries
                entries, slots = entries[is_left], self._after(slots[is_left])

    def _lengthen(self, length: int) -> None:
        added = np.zeros(length - len(self._records), self._records.dtype)
        if self._file is None and length * added.itemsize <= IN_MEMORY_BYTES:
            self._records = np.concatenate([self._records, added])
            return
        if self._file is None:
            file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            weakref.finalize(self, file.close)
            file.write(self._records.tobytes())
            self._file = file
        # Written out, since a full disk would kill a process that touched a hole in the file.
        self._file.write(added.view(np.uint8).data)
        self._file.flush()
        self._records = np.asarray(np.memmap(self._file, added.dtype, "r+", shape=length))

    @property
    def _place_mask(self) -> int:
        return (1 << (len(self._slots) // 2).bit_length()) - 1

    def _tags(self, keys: NDArray[np.uint64]) -> NDArray[np.uint32]:
        return keys.astype(np.uint32) & ~np.uint32(self._place_mask)

    def _homes(self, keys: NDArray[np.uint64]) -> Codes:
        return ((keys >> _SLOT_BITS) * len(self._slots) >> _SLOT_BITS).astype(np.intp)

    def _after(self, slots: Codes) -> Codes:
        return (slots + 1) % len(self._slots)

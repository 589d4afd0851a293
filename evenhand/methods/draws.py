"""Repeatable random draws from a fixed hash, the same on every machine and in every release.

With mix the output function of SplitMix64, G = 0x9E3779B97F4A7C15 and all sums modulo 2^64:

    text(t)           = mix(FNV-1a 64 of t's UTF-8 bytes)
    key(seed, row)    = mix(mix(seed + G) xor row), where row is text(id) or the row's number
    uniform(key, use) = ((mix(key + text(use)) >> 12) + 0.5) / 2^52

`use` names what the draw is for, such as a feature. Stored plans depend on these formulas.
"""

from functools import lru_cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

_GOLDEN = 0x9E3779B97F4A7C15


@njit(cache=True, nogil=True, inline="always")
def _mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@njit(cache=True, nogil=True, inline="always")
def draw(key: np.uint64, use: np.uint64) -> float:
    """One uniform strictly between 0 and 1, for other kernels. `use` comes from `hash_text`."""
    return (float(_mix(key + use) >> np.uint64(12)) + 0.5) / 4503599627370496.0


@njit(cache=True, nogil=True)
def hash_texts(utf8: NDArray[np.uint8], ends: NDArray[np.int64]) -> NDArray[np.uint64]:
    """(n,) hashes of n texts, given as their joined bytes and the offset at which each ends."""
    hashes = np.empty(len(ends), dtype=np.uint64)
    start = 0
    for row in range(len(ends)):
        word = np.uint64(0xCBF29CE484222325)
        for position in range(start, ends[row]):
            word = (word ^ np.uint64(utf8[position])) * np.uint64(0x100000001B3)
        hashes[row] = _mix(word)
        start = ends[row]
    return hashes


@lru_cache(maxsize=4_096)
def hash_text(text: str) -> np.uint64:
    utf8 = np.frombuffer(text.encode(), dtype=np.uint8)
    return np.uint64(hash_texts(utf8, np.array([len(utf8)]))[0])


@njit(cache=True, nogil=True)
def _to_keys(keys: NDArray[np.uint64], start: np.uint64) -> NDArray[np.uint64]:
    salt = _mix(start)
    for row in range(len(keys)):
        keys[row] = _mix(salt ^ keys[row])
    return keys


def row_keys(rows: NDArray[np.integer], seed: int) -> NDArray[np.uint64]:
    """(n,) keys from row numbers or from hashed ids."""
    # In a copy of NumPy's, whose large arrays are several times as quick to get as Numba's.
    return _to_keys(rows.astype(np.uint64), np.uint64((seed + _GOLDEN) % 2**64))


@njit(cache=True, nogil=True)
def first_row_keys(seeds: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """(n,) the key of row 0 under each seed."""
    keys = np.empty(len(seeds), dtype=np.uint64)
    for row in range(len(seeds)):
        keys[row] = _mix(_mix(seeds[row] + np.uint64(_GOLDEN)))
    return keys


@njit(cache=True, nogil=True)
def _uniforms(keys: NDArray[np.uint64], use: np.uint64) -> NDArray[np.float64]:
    draws = np.empty(len(keys))
    for row in range(len(keys)):
        draws[row] = draw(keys[row], use)
    return draws


def uniforms(keys: NDArray[np.uint64], use: str) -> NDArray[np.float64]:
    """(n,) draws that are independent from one `use` to another."""
    return _uniforms(keys, hash_text(use))

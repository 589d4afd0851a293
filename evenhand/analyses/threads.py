"""A job in the caller's process keeps to one BLAS thread, as a slot does.

Its matrices are small, and on a busy machine threads that wait for each other make it up to thirty
times slower. With one, sums do not depend on the machine's cores either.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock, _limits, _running = threading.Lock(), ExitStack(), 0


@cache
def _loaded_libraries(kind: str) -> ThreadpoolController:
    """Finding them takes milliseconds, and only a kind's first job loads any."""
    return ThreadpoolController()


@contextmanager
def one_blas_thread(kind: str) -> Iterator[None]:
    """The limit is the whole process's, so the last job to end gives the caller's own back."""
    global _running
    with _lock:
        if not _running:
            _limits.enter_context(_loaded_libraries(kind).limit(limits=1, user_api="blas"))
        _running += 1
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limits.close()

"""Drop a connection whose client has stopped sending or taking bytes. Uvicorn never does."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from evenhand.limits import limits
from evenhand.logs import log

CHECKS_PER_LIMIT = 10


class WatchedProtocol(HttpToolsProtocol):
    _silent_checks = 0
    _unsent = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check_later()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._silent_checks = 0
        super().data_received(data)

    def resume_writing(self) -> None:
        self._silent_checks = 0
        super().resume_writing()

    def _check_later(self) -> None:
        seconds = limits().max_stall_seconds / CHECKS_PER_LIMIT
        self._next_check = self.loop.call_later(seconds, self._check)

    def _check(self) -> None:
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        is_silent = self._unsent >= before > 0 or self._awaits_request()
        self._silent_checks = self._silent_checks + 1 if is_silent else 0
        if self._silent_checks > CHECKS_PER_LIMIT:
            log.info("stalled connection dropped")
            self.transport.abort()
        else:
            self._check_later()

    def _awaits_request(self) -> bool:
        """False while the server is the one that takes its time, as with a long wait."""
        cycle = self.cycle
        if self._unsent or self.flow.read_paused:
            return False
        if cycle is None or cycle.response_complete:
            return True
        return cycle.more_body and not cycle.waiting_for_100_continue
